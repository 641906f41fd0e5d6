"""Providers' responses, reduced to numbers and names. Their text is never kept."""

from driftseal_client.llm.binding import USUAL_BINDING, declare
from driftseal_client.llm.cells import as_cell
from driftseal_client.llm.parser import ResponseParser
from driftseal_client.llm.streams import watch

__all__ = ["USUAL_BINDING", "ResponseParser", "as_cell", "declare", "watch"]
