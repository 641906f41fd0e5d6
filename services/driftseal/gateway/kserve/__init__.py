"""KServe's inference logger: a request and its response come as two CloudEvents with one id."""

from driftseal.gateway.kserve.join import give_up_waiting, take
from driftseal.gateway.kserve.payloads import ValueNames

__all__ = ["ValueNames", "give_up_waiting", "take"]
