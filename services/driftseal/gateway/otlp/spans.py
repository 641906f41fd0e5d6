"""What both encodings are read into, and how much of it one export may hold."""

from typing import Any, NamedTuple

from driftseal.gateway.limits import TooLarge

MOST_SPANS = 100_000  # of any kind, with their resources and scopes
MOST_VALUES = 1_000_000  # attributes of GenAI spans, and the items within them
INFERENCE_EVENT = "gen_ai.client.inference.operation.details"
OUTPUT_MESSAGES = "gen_ai.output.messages"
TOOL_DEFINITIONS = "gen_ai.tool.definitions"
STATUS_ERROR = 2
# What a value of the wrong type or size raises.
MISSHAPEN = (AttributeError, KeyError, OverflowError, TypeError, ValueError)

Attributes = dict[str, Any]


class Span(NamedTuple):
    """A span, or a log record, which has no start. Times are nanoseconds since 1970."""

    attributes: Attributes
    resource: Attributes
    trace_id: str
    span_id: str
    parent_id: str
    start: int
    end: int
    failed: bool


class Allowance:
    """A few bytes can stand for a whole span or value, so bytes alone do not bound the work."""

    def __init__(self) -> None:
        self._spans = 0
        self._values = 0

    def take_spans(self, count: int) -> None:
        self._spans += count
        if self._spans > MOST_SPANS:
            raise TooLarge(f"an export may hold {MOST_SPANS:,} spans: send smaller batches")

    def take_values(self, count: int) -> None:
        self._values += count
        if self._values > MOST_VALUES:
            raise TooLarge(f"an export may hold {MOST_VALUES:,} attributes: send smaller batches")
