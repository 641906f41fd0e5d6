"""OpenTelemetry over HTTP: spans of calls to a model become rows, and all else is dropped."""

from driftseal.gateway.otlp.export import Export
from driftseal.gateway.otlp.rules import RuleCache

__all__ = ["Export", "RuleCache"]
