"""Providers' responses, reduced to numbers. Token text and bytes are never copied."""

from driftseal.producer.llm.binding import USUAL_BINDING, declare
from driftseal.producer.llm.reading import Reading, bare_cell
from driftseal.producer.llm.recorded import read_llm
from driftseal.producer.llm.sources import Feed, read_whole
from driftseal.producer.llm.streams import watch

__all__ = [
    "USUAL_BINDING",
    "Feed",
    "Reading",
    "bare_cell",
    "declare",
    "read_llm",
    "read_whole",
    "watch",
]
