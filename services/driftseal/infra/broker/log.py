"""What the services ask of a log. Any call may raise `Unavailable`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from driftseal.contracts.errors import Unavailable

RECORDS_PER_POLL = 10_000
BYTES_PER_POLL = 8 * 2**20  # about: a backlog of batch records would not fit in memory


class Topics(NamedTuple):
    envelopes: str
    windows: str
    results: str
    findings: str

    @classmethod
    def named(cls, prefix: str) -> Self:
        return cls(*(f"{prefix}.{name}" for name in cls._fields))

    @property
    def by_reader(self) -> dict[str, list[str]]:
        """What each service's group reads."""
        return {
            "assembler": [self.envelopes],
            "evaluator": [self.windows],
            "findings": [self.windows, self.results],
        }


@dataclass(frozen=True)
class Batch:
    """Records of one partition, in order."""

    topic: str
    partition: int
    offsets: NDArray[np.int64]
    times: NDArray[np.int64]  # when the log appended each, in microseconds
    keys: Sequence[bytes | None]
    values: list[bytes]
    deleted: int = 0  # offsets just before the first that retention took unread

    @property
    def next_offset(self) -> int:
        return int(self.offsets[-1]) + 1


class Progress(NamedTuple):
    """How a group of readers is doing, in offsets summed over partitions."""

    readers: int
    written: int
    lag: int  # written since the group's last commits
    commits: dict[tuple[str, int], int]  # by topic and partition


class Undelivered(Unavailable):
    """The log did not acknowledge these values."""

    def __init__(self, cause: str, values: list[bytes]) -> None:
        super().__init__(f"{len(values):,} records were not delivered: {cause}")
        self.cause = cause
        self.values = values


class Oversized(Undelivered):
    """Each of these values is larger than the topic allows."""


class Writer(Protocol):
    def send(
        self, topic: str, key: str | None, values: Sequence[bytes], partition: int | None = None
    ) -> None:
        """Queues values, in order, for the key's home partition unless another is named."""

    def flush(self) -> None:
        """Returns once the log has acknowledged all that was sent, or raises `Undelivered`."""


class Owner(Protocol):
    """A reader's user that keeps state, and its own offsets, for each partition."""

    def take(self, partition: int) -> int:
        """The offset to read from."""

    def drop(self, partition: int) -> None:
        """The partition may already have a new owner."""


class Reader(Protocol):
    def poll(self, timeout: float, most: int = RECORDS_PER_POLL) -> list[Batch]:
        """No batch has many more records than `most`."""

    def assigned(self) -> set[int]:
        """The partitions that it has now."""

    def hold(self) -> None:
        """Stays in the group, without fetching, while long work runs elsewhere."""

    def commit(self, topic: str, partition: int, offset: int) -> None:
        """Best effort: every consumer can bear to see a record again."""

    def close(self) -> None: ...


class Log(Protocol):
    topics: Topics

    def create_topics(self, partitions: int) -> None:
        """Leaves those that exist as they are."""

    def partitions(self, topic: str, patience: float = 15) -> int:
        """How many the topic has. It waits up to `patience` seconds for an answer."""

    def unsafe_settings(self) -> list[str]:
        """Each setting of a topic that breaks a promise, in words."""

    def identity(self, topic: str) -> str:
        """Differs once the topic has been deleted and made anew."""

    def progress(self, group: str, topics: Sequence[str]) -> Progress: ...

    def writer(self, patience: float = 30) -> Writer:
        """It tries to deliver each record for `patience` seconds."""

    def reader(self, group: str, topics: Sequence[str], owner: Owner | None = None) -> Reader:
        """Shares the partitions with the group's other readers.

        Without an owner, it starts from the last commit.
        """

    def delete_before(self, topic: str, partition: int, offset: int) -> None:
        """Deletes a partition's oldest records, as retention does."""
