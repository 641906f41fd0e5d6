"""Recorded responses of LLMs, as a table. The readers of each provider are the client's."""

from driftseal.producer.llm.recorded import read_llm

__all__ = ["read_llm"]
