"""A monitor's windows along event time: amendable ones, then open ones, policy after policy."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftseal.assembler.machine.counters import Charges
from driftseal.assembler.machine.events import ActivePolicy, Integers, PossibleLoss, StoredWindow
from driftseal.contracts import limits
from driftseal.contracts.time import FOREVER, NEVER, SECOND, window_end, window_start
from driftseal.contracts.window_policy import WindowPolicy
from driftseal.policy import Stop
from driftseal.rows.cut import groups, window_starts

_NO_LOSS = PossibleLoss()


@dataclass(slots=True)
class WindowState:
    start: int
    end: int
    policy: str
    revision: int = 0  # of the next seal
    unsealed_rows: int = 0
    unnumbered_rows: int = 0
    first_offset: int | None = None
    last_offset: int | None = None
    sealed_loss: PossibleLoss = _NO_LOSS  # as its newest manifest states it
    least_loss: PossibleLoss = _NO_LOSS  # what no row that comes later can clear
    changed_at: int | None = None  # by the clock of timeouts, while it awaits a revision
    charges: Charges = field(default_factory=Charges)  # since its last seal


class Era(NamedTuple):
    """The event time from which a policy cuts the windows."""

    start: int
    policy: str


@dataclass(slots=True)
class Timeline:
    eras: list[Era] = field(default_factory=list)  # the first covers `closed_until`
    policies: dict[str, ActivePolicy] = field(default_factory=dict)  # by digest
    closed_until: int = NEVER
    open: dict[int, WindowState] = field(default_factory=dict)  # by start
    amendable: dict[int, WindowState] = field(default_factory=dict)  # by start, in order

    @property
    def current(self) -> ActivePolicy | None:
        return self.policies[self.eras[0].policy] if self.eras else None

    @property
    def newest(self) -> ActivePolicy | None:
        return self.policies[self.eras[-1].policy] if self.eras else None

    @property
    def open_until(self) -> int:
        return max((window.end for window in self.open.values()), default=self.closed_until)

    @property
    def amendable_from(self) -> int:
        return next(iter(self.amendable), self.closed_until)

    @property
    def stopped(self) -> Stop | None:
        """Why it has no more windows, once the last has closed."""
        return self.stopped_at(self.closed_until) if len(self.eras) == 1 else None

    def stopped_at(self, time: int) -> Stop | None:
        return self.policies[self._policy_at(time)].stopped

    def rules(self, window: WindowState) -> WindowPolicy:
        return self.policies[window.policy].rules

    def activate(self, policy: ActivePolicy, time: int, has_producers: bool) -> None:
        """Puts a policy into effect from the end of the last open window.

        Live traffic is watched from `time`, not from the end of its history. A policy that needs
        more of each response also waits until running producers have had time to read it.
        """
        current = self.current
        was_live = current.rules.clock == "wall" if current else self.closed_until > NEVER
        is_live = policy.rules.clock == "wall"
        if is_live and not was_live and not self.open:
            self.closed_until = max(self.closed_until, time)
        start = self.open_until
        if was_live and is_live and not policy.stopped:
            start = max(start, self._end_of_stop(time))
            needs_more = current is not None and not current.layout.covers(policy.layout)
            followed_at = time + limits.POLICY_NOTICE
            if needs_more and has_producers and start < followed_at:
                start = self._end_of_window_at(followed_at)
        earlier = [era for era in self.eras if era.start < start and start > self.closed_until]
        self.eras = [*earlier, Era(start, policy.digest)]
        self.policies[policy.digest] = policy

    def cut_short(self, end: int, clock: str) -> None:
        """Ends the open windows of that clock by this time. A policy that waits then begins."""
        for window in self.open.values():
            if window.start < end < window.end and self.rules(window).clock == clock:
                if self.eras[-1].start == window.end:
                    self.eras[-1] = self.eras[-1]._replace(start=end)
                window.end = end

    def run_time(self, time: int) -> int:
        """The log's time, unless the last run's window already covers that."""
        return max(time, min(self.open, default=self.closed_until))

    def run_start(self, time: int) -> int:
        """That of the run which is under way at a `run_time`, or would begin then."""
        unfinished = (start for start, window in self.open.items() if window.end > time)
        return min(unfinished, default=time - time % SECOND)

    def place(
        self, times: Integers, earliest: int, latest: int
    ) -> Iterable[tuple[int, NDArray[np.intp]]]:
        """Each window's start, or NEVER for rows that are too late, with its rows' positions."""
        if self.policies[self.eras[0].policy].rules.clock == "run":
            return groups(self._run_starts(times))
        start = window_start(earliest, self.policies[self.eras[-1].policy].rules.length)
        if start in self.open and latest < self.open[start].end:
            return [(start, np.arange(len(times)))]
        return groups(self._starts(times))

    def window(self, start: int) -> WindowState | None:
        """Opens one that is new. None when there is no room for it, or the monitor is stopped."""
        if start < self.closed_until:
            return self.amendable[start]
        has_room = len(self.open) < limits.OPEN_WINDOWS
        if start not in self.open and has_room and not self.stopped_at(start):
            end = self._end_of_window_at(start)
            self.open[start] = WindowState(start, end, self._policy_at(start))
        return self.open.get(start)

    def find(self, start: int | None) -> WindowState | None:
        if start is None:
            return None
        return self.open.get(start) or self.amendable.get(start)

    def open_window_at(self, time: int) -> WindowState | None:
        """The window that covers a time or, if that has closed, the first that has not."""
        [start] = self._starts(np.array([max(time, self.closed_until)])).tolist()
        return self.window(start)

    def next_end(self) -> int:
        """The end of the window that closes next, on the wall clock."""
        return self._end_of_window_at(self.closed_until)

    def close(self, horizon: int) -> Iterator[WindowState]:
        """The current policy's windows that end by `horizon`. A run of empty ones comes as one."""
        policy = self.eras[0].policy
        era_end = self.eras[1].start if len(self.eras) > 1 else FOREVER
        if self.policies[policy].stopped or self.policies[policy].rules.clock == "run":
            yield from self._close_only_open(horizon, era_end)
            return
        limit = era_end
        if horizon < era_end:
            limit = window_start(horizon, self.policies[policy].rules.length)
        if limit <= self.closed_until:
            return
        ended = sorted(start for start in self.open if start < limit)
        for start in [*ended, limit]:
            if NEVER < self.closed_until < start:
                yield self._close(WindowState(self.closed_until, start, policy))
            if start < limit:
                yield self._close(self.open.pop(start))
        if limit == era_end:
            del self.eras[0]

    def adopt(self, stored: StoredWindow) -> list[WindowState]:
        """Closes a span as another run did.

        Returns the open windows that were cut differently, and cannot stay.
        """
        if stored.start < self.closed_until:
            return []
        overtaken = [self.open.pop(start) for start in list(self.open) if start < stored.end]
        policy = stored.policy
        if policy and (not self.current or policy.version > self.current.version):
            overtaken += self._skip_to(policy, stored.start)
        place = (stored.start, stored.end, stored.policy_digest)
        same = [each for each in overtaken if (each.start, each.end, each.policy) == place]
        self.closed_until = stored.end
        if stored.policy_digest in self.policies:
            self._close(same[0] if same else WindowState(*place))
        while len(self.eras) > 1 and self.eras[1].start <= stored.end:
            del self.eras[0]
        return [window for window in overtaken if window not in same]

    def forget_unused_policies(self) -> None:
        if len(self.policies) > 1:
            used = {era.policy for era in self.eras}
            used.update(window.policy for window in self.amendable.values())
            self.policies = {key: policy for key, policy in self.policies.items() if key in used}

    def _close_only_open(self, horizon: int, era_end: int) -> Iterator[WindowState]:
        """No window is owed between a job's runs, or while the monitor is stopped."""
        for start in sorted(self.open):
            if self.open[start].end <= min(horizon, era_end):
                yield self._close(self.open.pop(start))
        if era_end <= horizon and len(self.eras) > 1:
            self.closed_until = max(self.closed_until, era_end)
            del self.eras[0]

    def _end_of_stop(self, time: int) -> int:
        """When its latest stop ended. One that still lasts ends at this time."""
        end = NEVER
        for era, following in pairwise([*self.eras, Era(time, "")]):
            if self.policies[era.policy].stopped:
                end = max(era.start, following.start)
        return end

    def _skip_to(self, policy: ActivePolicy, start: int) -> list[WindowState]:
        """Makes it the current policy. Removes and returns the open windows of older ones."""
        self.policies[policy.digest] = policy
        newer = [era for era in self.eras if self.policies[era.policy].version > policy.version]
        self.eras = [Era(start, policy.digest), *newer]
        outdated = [
            window
            for window in self.open.values()
            if self.policies[window.policy].version < policy.version
        ]
        return [self.open.pop(window.start) for window in outdated]

    def _policy_at(self, time: int) -> str:
        begun = [era for era in self.eras if era.start <= time] or self.eras[:1]
        return begun[-1].policy

    def _end_of_window_at(self, time: int) -> int:
        era_end = next((era.start for era in self.eras if era.start > time), FOREVER)
        rules = self.policies[self._policy_at(time)].rules
        end = time + rules.length if rules.clock == "run" else window_end(time, rules.length)
        return min(end, era_end)

    def _starts(self, times: Integers) -> Integers:
        """The start of each time's window, or NEVER where that window takes no more rows."""
        starts = np.full(len(times), NEVER)
        for era in self.eras:
            aligned = window_starts(times, self.policies[era.policy].rules.length)
            first = max(era.start, self.closed_until)
            starts = np.where(times >= first, np.maximum(aligned, first), starts)
        late = np.flatnonzero(starts == NEVER)
        if len(late):
            starts[late] = self._amendable_starts(times[late])
        return starts

    def _run_starts(self, times: Integers) -> Integers:
        """As `_starts`. A job's rows are dated by their runs, so they have few times."""
        starts = self._amendable_starts(times)
        for time in np.unique(times[times >= self.closed_until]).tolist():
            starts[times == time] = self.run_start(time)
        return starts

    def _amendable_starts(self, times: Integers) -> Integers:
        spans = [
            (window.start, window.end)
            for window in self.amendable.values()
            if self.rules(window).maximum_revisions
        ]
        if not spans:
            return np.full(len(times), NEVER)
        starts, ends = np.array(spans).T
        nearest = starts.searchsorted(times, "right") - 1
        return np.where((nearest >= 0) & (times < ends[nearest]), starts[nearest], NEVER)

    def _close(self, window: WindowState) -> WindowState:
        self.closed_until = window.end
        self.amendable[window.start] = window
        return window
