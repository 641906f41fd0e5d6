"""The SDK that a model server calls. It imports no SciPy or SQLAlchemy."""

from driftseal.producer.llm import read_llm
from driftseal.producer.producer import Producer
from driftseal_client.sending.queue import ProducerCounts

__all__ = ["Producer", "ProducerCounts", "read_llm"]
