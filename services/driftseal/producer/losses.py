"""Which windows a dropped response counts against, when its own event time is not known."""

from typing import Literal

from driftseal.contracts.time import SECOND, now
from driftseal.producer.queue import Dropped

Clock = Literal["wall", "event"] | None  # None for a producer that has no policy

_WAIT_FOR_FIRST_ROW = 5 * SECOND


class UndatedLosses:
    """Dates such responses by the wall clock for live traffic, and otherwise by the nearest row.

    On the event clock no window holds the present, so a loss that is dated now would never show.
    """

    def __init__(self) -> None:
        self._waiting: Dropped | None = None  # its span is by the wall clock
        self._row_time: int | None = None
        self._row_seen_at = 0

    def add(self, dropped: Dropped) -> None:
        if self._waiting:
            self._waiting.extend(dropped)
        else:
            self._waiting = dropped

    def note_row(self, event_time: int) -> None:
        self._row_time = event_time
        self._row_seen_at = now()

    def take(self, clock: Clock, closing: bool) -> Dropped | None:
        """What waits, with a span of event time. None while it needs a first row to go by."""
        waiting = self._waiting
        if waiting is None:
            return None
        if self._row_time is None and not closing and _awaits_a_row(waiting, clock):
            return None
        self._waiting = None
        earliest = self._event_time(waiting.earliest, clock)
        latest = self._event_time(waiting.latest, clock)
        return Dropped(waiting.count, earliest, latest)

    def _event_time(self, dropped_at: int, clock: Clock) -> int:
        if clock == "wall" or self._row_time is None:
            return dropped_at
        if clock == "event":
            return self._row_time
        # This fits either clock: it is about now for live rows, and next to the row for history.
        since_row = max(0, dropped_at - self._row_seen_at)
        return self._row_time + since_row


def _awaits_a_row(waiting: Dropped, clock: Clock) -> bool:
    if clock is None:
        return now() - waiting.earliest < _WAIT_FOR_FIRST_ROW
    return clock == "event"
