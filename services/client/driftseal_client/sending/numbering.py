"""Numbers a producer's responses, sent or dropped, and keeps the counts for its heartbeats.

A dropped response takes a number too. The assembler sees the gap, and charges it to the windows in
the heartbeat's span of event time. If the response had no readable time, that span is estimated.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from driftseal_client.clock import NEVER, SECOND, now
from driftseal_client.declaration import Clock

_WAIT_FOR_FIRST_ROW = 5 * SECOND


@dataclass(slots=True)
class Dropped:
    """Responses that will not be sent, and their span of event time."""

    count: int
    earliest: int
    latest: int
    is_dated: bool = True  # if not, the span says when they were dropped, and is no event time

    def extend(self, other: "Dropped") -> None:
        self.count += other.count
        self.earliest = min(self.earliest, other.earliest)
        self.latest = max(self.latest, other.latest)


@dataclass
class HeartbeatFields:
    """The fields of heartbeat.avsc that change."""

    time: int
    count: int = 0
    since: int = 0
    earliest: int | None = None
    latest: int | None = None
    ordered: bool = True
    closing: bool = False


class _SeenRow(NamedTuple):
    event_time: int
    seen_at: int


class Numbering:
    """Calls `send_heartbeat` around each loss, and `on_loss` with the count of its responses."""

    def __init__(self, send_heartbeat: Callable[[], None], on_loss: Callable[[int], None]) -> None:
        self.heartbeat = HeartbeatFields(now())
        self._send_heartbeat = send_heartbeat
        self._on_loss = on_loss
        self._last_event_time = NEVER  # of a row or a loss
        self._previous_row: _SeenRow | None = None
        self._undated: Dropped | None = None  # not numbered yet

    @property
    def unreported(self) -> int:
        """How many numbers no acknowledged heartbeat covers."""
        return self.heartbeat.count - self.heartbeat.since

    def heartbeat_acknowledged(self) -> None:
        self.heartbeat.since = self.heartbeat.count
        self.heartbeat.earliest = None
        self.heartbeat.latest = None

    def add_rows(self, times: list[int], clock: Clock) -> int:
        """Numbers the rows that have these event times. Returns the first one's number."""
        if self._undated:
            first_row = _SeenRow(times[0], now())
            self._number_undated(self._undated, first_row, clock)
        self._previous_row = _SeenRow(times[-1], now())

        first = self.heartbeat.count
        ascending = sorted(times)
        self._cover(len(times), ascending[0], ascending[-1])
        self.heartbeat.ordered &= times == ascending
        return first

    def add_dropped(self, dropped: Dropped) -> None:
        """Those without an event time wait for `add_rows` or `settle_undated`."""
        if dropped.is_dated:
            self._number_loss(dropped)
        elif self._undated:
            self._undated.extend(dropped)
        else:
            self._undated = dropped

    def settle_undated(self, clock: Clock, closing: bool) -> None:
        """Numbers the losses without an event time, unless they still wait for a first row."""
        undated = self._undated
        if undated is None:
            return
        if self._previous_row or closing or not _waits_for_first_row(undated, clock):
            self._number_undated(undated, self._previous_row, clock)

    def _number_undated(self, undated: Dropped, nearest_row: _SeenRow | None, clock: Clock) -> None:
        self._undated = None
        earliest = _estimated_event_time(undated.earliest, nearest_row, clock)
        latest = _estimated_event_time(undated.latest, nearest_row, clock)
        self._number_loss(Dropped(undated.count, earliest, latest))

    def _number_loss(self, dropped: Dropped) -> None:
        """A loss gets a heartbeat to itself, so that no other rows' times widen its span."""
        self._on_loss(dropped.count)
        if self.unreported:
            self._send_heartbeat()
        self._cover(dropped.count, dropped.earliest, dropped.latest)
        self._send_heartbeat()

    def _cover(self, count: int, earliest: int, latest: int) -> None:
        """Adds responses of this span of event time to the next heartbeat."""
        beat = self.heartbeat
        beat.count += count
        beat.earliest = earliest if beat.earliest is None else min(beat.earliest, earliest)
        beat.latest = latest if beat.latest is None else max(beat.latest, latest)
        beat.ordered &= earliest >= self._last_event_time
        self._last_event_time = latest


def _waits_for_first_row(undated: Dropped, clock: Clock) -> bool:
    """On the event clock no window holds the present, so a loss dated now would never show."""
    if clock is None:
        return now() - undated.earliest < _WAIT_FOR_FIRST_ROW
    return clock == "event"


def _estimated_event_time(dropped_at: int, nearest_row: _SeenRow | None, clock: Clock) -> int:
    if clock == "wall" or nearest_row is None:
        return dropped_at
    if clock == "event":
        return nearest_row.event_time
    # This fits either clock: it is about now for live rows, and next to the row for history.
    since_row = max(0, dropped_at - nearest_row.seen_at)
    return nearest_row.event_time + since_row
