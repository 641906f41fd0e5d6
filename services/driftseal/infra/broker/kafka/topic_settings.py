"""The settings of a topic on which Driftseal's promises rest."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from driftseal.contracts import limits

APPEND_TIME = {"message.timestamp.type": "LogAppendTime"}
_LEAST_MESSAGE_BYTES = limits.ENVELOPE_BYTES + 1_000  # with Kafka's own framing


class UnsafeSetting(NamedTuple):
    problem: str
    is_fatal: bool  # whether it harms ordinary traffic


def unsafe(topic: str, settings: Mapping[str, str], is_clock: bool) -> Iterator[UnsafeSetting]:
    """`is_clock` is for the topic whose append times close windows."""
    [(key, value)] = APPEND_TIME.items()
    if is_clock and settings[key] != value:
        problem = f"the topic {topic} must have {key}={value}: the log is the clock"
        yield UnsafeSetting(problem, is_fatal=True)
    if "compact" in settings["cleanup.policy"]:
        problem = (
            f"the topic {topic} must have cleanup.policy=delete: "
            "compaction keeps only each monitor's last record"
        )
        yield UnsafeSetting(problem, is_fatal=True)
    largest = int(settings["max.message.bytes"])
    if largest < _LEAST_MESSAGE_BYTES:
        problem = (
            f"the topic {topic} has max.message.bytes={largest}, and so refuses larger records: "
            f"set it to {_LEAST_MESSAGE_BYTES} or more"
        )
        yield UnsafeSetting(problem, is_fatal=False)
