"""Places a monitor's rows in windows, and charges those that it cannot use to a window."""

from collections import defaultdict
from typing import Final, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from driftseal.assembler.machine import jobs
from driftseal.assembler.machine.events import (
    REFUSED,
    UNNUMBERED,
    Arrivals,
    Integers,
    Now,
    Placement,
    Rejection,
)
from driftseal.assembler.machine.monitor import MonitorState
from driftseal.assembler.machine.producer import ProducerProgress
from driftseal.assembler.machine.timeline import WindowState
from driftseal.contracts.time import FOREVER, NEVER, YEAR_1900
from driftseal.policy import Stop

_Mask = NDArray[np.bool_]
_Positions = NDArray[np.intp]
_Reason = str | None  # why rows were rejected, or `_TOO_LATE`

_TOO_LATE: Final = None  # as `Charges` spells it
_NO_OFFSETS = np.empty(0, np.int64)
_OUTSIDE_ANY_WINDOW = ("no_policy", *get_args(Stop))  # reasons that lower no window's coverage


class _PlacedRows(NamedTuple):
    """Rows that one window accepted."""

    window: WindowState
    positions: _Positions  # among the arrivals, ascending

    def last_position(self) -> int:
        return int(self.positions[-1])


class RowPlacer:
    """One monitor's rows in one step. One `accept` at most, then any `reject`, then `charge`."""

    def __init__(self, monitor: MonitorState, now: Now) -> None:
        self._monitor = monitor
        self._now = now
        if monitor.is_job:
            self._now = now._replace(time=monitor.timeline.run_time(now.time))
        self._placed: list[_PlacedRows] = []
        self._offsets = _NO_OFFSETS  # of the arrivals
        # Where unusable rows and records lie among the arrivals, by reason and rows in each.
        self._unusable: defaultdict[tuple[_Reason, int], list[int]] = defaultdict(list)

    def accept(self, arrivals: Arrivals) -> list[Placement]:
        """Counts the envelopes, and returns each window's part of those that can be used."""
        monitor = self._monitor
        self._offsets = arrivals.offsets
        usable = np.ones(len(arrivals.times), np.bool_)
        if monitor.rules is None:
            self._reject_rows("no_policy", arrivals, usable, usable.copy())
        elif monitor.timeline.stopped:
            self._turn_away(monitor.timeline.stopped, arrivals, usable, usable.copy())
        for reason, faulty in arrivals.faults.items():
            self._reject_rows(reason, arrivals, usable, faulty)

        times = arrivals.times
        earliest = int(times.min())
        latest = int(times.max())
        ceiling = monitor.ceiling(self._now)
        if earliest < YEAR_1900 or latest > ceiling:
            self._reject_rows("far_future", arrivals, usable, times > ceiling)
            self._reject_rows("far_past", arrivals, usable, times < YEAR_1900)
            times = times.clip(YEAR_1900, ceiling)
            arrivals = arrivals._replace(times=times)
            earliest = int(times.min())
            latest = int(times.max())
        if monitor.is_job:
            times = jobs.arrival_times(
                arrivals, monitor.timeline, monitor.producers, self._now.time
            )
            arrivals = arrivals._replace(times=times)
            earliest = int(times.min())
            latest = int(times.max())

        unnumbered = self._follow_producers(arrivals, usable, earliest, latest)
        return self._place(arrivals, usable, unnumbered, earliest, latest)

    def reject(self, rejection: Rejection) -> None:
        self._monitor.counters.reject(rejection.reason, rejection.rows, rejection.offset)
        position = int(self._offsets.searchsorted(rejection.offset))
        self._unusable[rejection.reason, rejection.rows].append(position)

    def charge(self) -> None:
        """Charges each unusable row to the window whose coverage it lowers."""
        monitor = self._monitor
        rules = monitor.rules
        if rules and rules.clock == "wall":
            self._charge_by_log_time()
        else:
            self._charge_by_neighbours()
        if self._placed:
            newest = max(self._placed, key=_PlacedRows.last_position)
            monitor.last_filled = newest.window.start

    # Placing

    def _follow_producers(
        self, arrivals: Arrivals, usable: _Mask, earliest: int, latest: int
    ) -> _Mask:
        """Notes each producer's numbers and times. Returns which rows have no number."""
        times = arrivals.times
        unnumbered = np.zeros(len(times), np.bool_)
        for producer_id, positions in arrivals.producers:
            producer = self._monitor.producers.find(producer_id, self._now)
            if producer is None:
                self._reject_rows("too_many_producers", arrivals, usable, positions)
                continue
            if producer_id == UNNUMBERED:
                unnumbered[positions] = True
            else:  # a rejected row did come, so its number is not lost
                self._note_numbers(producer, arrivals.sequences[positions], times[positions])
            own_times = times[positions][usable[positions]]
            if len(own_times) == len(times):
                self._note_times(producer, earliest, latest)
            else:
                own_earliest = int(own_times.min(initial=FOREVER))
                own_latest = int(own_times.max(initial=NEVER))
                self._note_times(producer, own_earliest, own_latest)
        return unnumbered

    def _note_numbers(
        self, producer: ProducerProgress, sequences: Integers, times: Integers
    ) -> None:
        rules = self._monitor.rules
        grace = rules.grace if rules else 0
        if self._monitor.is_job:  # nothing that it has yet to send can belong to an earlier run
            run_start = self._monitor.timeline.run_start(self._now.time)
            producer.previous_time = max(producer.previous_time, run_start)
            numbered = int(sequences.max()) + 1
            jobs.note_run(producer, numbered, self._monitor.timeline, self._now.time)
        if producer.receive(sequences, times, grace):
            self._monitor.producers.loss_changed = True
        producer.resume(producer.expected, self._now.clock)

    def _note_times(self, producer: ProducerProgress, earliest: int, latest: int) -> None:
        producer.first = min(producer.first, earliest)
        producer.furthest = max(producer.furthest, latest)
        # Only a heartbeat shows that nothing is missing, so rows move no producer that sends them.
        passed = min(latest, self._now.time) if producer.settled is None else NEVER
        self._monitor.producers.keep_alive(producer, passed, self._monitor.rules, self._now)

    def _place(
        self, arrivals: Arrivals, usable: _Mask, unnumbered: _Mask, earliest: int, latest: int
    ) -> list[Placement]:
        monitor = self._monitor
        times = arrivals.times
        candidates = usable.nonzero()[0]
        if not len(candidates):
            return []
        placements = []
        for start, members in monitor.timeline.place(times[candidates], earliest, latest):
            positions = candidates[members]
            if start == NEVER:
                monitor.counters.too_late += len(positions)
                self._unusable[_TOO_LATE, 1] += positions.tolist()
                continue
            window = monitor.timeline.window(start)
            if window is None:
                stopped = monitor.timeline.stopped_at(start)
                if stopped:
                    self._turn_away(stopped, arrivals, usable, positions)
                else:
                    self._reject_rows("too_many_windows", arrivals, usable, positions)
                continue
            own_latest = latest if len(positions) == len(times) else int(times[positions].max())
            monitor.latest = max(monitor.latest, own_latest)
            window.unnumbered_rows += int(np.count_nonzero(unnumbered[positions]))
            monitor.fill(window, arrivals.offsets[positions], self._now)
            self._placed.append(_PlacedRows(window, positions))
            layout = monitor.timeline.policies[window.policy].layout
            placements.append(Placement(monitor.name, start, layout, positions))
        return placements

    def _turn_away(
        self, stopped: Stop, arrivals: Arrivals, usable: _Mask, which: _Mask | _Positions
    ) -> None:
        monitor = self._monitor
        self._reject_rows(stopped, arrivals, usable, which)
        if monitor.rules and monitor.rules.clock == "wall":
            latest = min(int(arrivals.times[which].max()), monitor.ceiling(self._now))
            monitor.latest = max(monitor.latest, latest)

    def _reject_rows(
        self, reason: str, arrivals: Arrivals, usable: _Mask, which: _Mask | _Positions
    ) -> None:
        """Counts those of the selected envelopes that were still usable, and marks them as not."""
        positions = np.arange(len(usable))[which][usable[which]]
        if not len(positions):
            return
        usable[which] = False
        self._monitor.counters.reject(reason, len(positions), int(arrivals.offsets[positions[-1]]))
        if reason not in _OUTSIDE_ANY_WINDOW:
            self._unusable[reason, 1] += positions.tolist()

    # Charging

    def _charge_by_log_time(self) -> None:
        """Live rows are about as old as their records, and a step lies within one second."""
        if not self._unusable:
            return
        window = self._monitor.timeline.open_window_at(self._now.time)
        charges = window.charges if window else self._monitor.uncharged
        for (reason, rows), positions in self._unusable.items():
            charges.add(reason, rows * len(positions))

    def _charge_by_neighbours(self) -> None:
        """In history, an unusable row belongs where the accepted rows around it went."""
        uncharged = self._monitor.uncharged
        waiting = uncharged.take()
        if not waiting and not self._unusable:
            return
        accepted, windows = self._accepted_in_order()
        # Each charge is filed under the index, in `accepted`, of the row that follows it.
        charges = [(0, reason, count) for reason, count in waiting]
        for (reason, rows), positions in self._unusable.items():
            next_rows, records = np.unique(accepted.searchsorted(positions), return_counts=True)
            for next_row, count in zip(next_rows.tolist(), records.tolist(), strict=True):
                charges.append((next_row, reason, rows * count))

        before_step = self._monitor.timeline.find(self._monitor.last_filled)
        for next_row, reason, count in charges:
            if next_row == len(accepted):  # no row follows yet, so it waits for a later step
                uncharged.add(reason, count)
                continue
            before = windows[next_row - 1] if next_row else before_step
            after = windows[next_row]
            # The gateway reports a request's refusals just before it writes the other rows.
            if before is None or reason == REFUSED:
                after.charges.add(reason, count)
            else:
                half = count // 2
                before.charges.add(reason, count - half)
                after.charges.add(reason, half)

    def _accepted_in_order(self) -> tuple[Integers, list[WindowState]]:
        """The positions of this step's accepted rows, least first, and each row's window."""
        if not self._placed:
            return np.empty(0, np.int64), []
        positions = np.concatenate([placed.positions for placed in self._placed])
        windows = np.empty(len(self._placed), object)
        windows[:] = [placed.window for placed in self._placed]
        window_of_row = windows.repeat([len(placed.positions) for placed in self._placed])
        order = positions.argsort(kind="stable")
        return positions[order], window_of_row[order].tolist()
