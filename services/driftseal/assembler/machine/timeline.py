"""A monitor's windows along event time: amendable ones, then open ones, under one policy after another."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from driftseal.assembler.machine.events import Doubt, Integers, Sealed, Terms
from driftseal.contracts import limits
from driftseal.contracts.policy.window import WindowPolicy
from driftseal.contracts.time import FOREVER, NEVER
from driftseal.rows.cut import groups, window_starts

_NO_DOUBT = Doubt()


@dataclass(slots=True)
class Window:
    start: int
    end: int
    policy: str
    revision: int = 0  # of the next seal
    unsealed_rows: int = 0
    unnumbered_rows: int = 0
    first_offset: int | None = None
    last_offset: int | None = None
    sealed_doubt: Doubt = _NO_DOUBT
    least_doubt: Doubt = _NO_DOUBT  # what no row that comes later can clear
    changed_at: int | None = None


@dataclass(slots=True)
class Timeline:
    eras: list[tuple[int, str]] = field(default_factory=list)  # start and policy; the first covers `closed_until`
    terms: dict[str, Terms] = field(default_factory=dict)
    closed_until: int = NEVER
    open: dict[int, Window] = field(default_factory=dict)
    amendable: dict[int, Window] = field(default_factory=dict)  # in order of time

    @property
    def current(self) -> Terms | None:
        return self.terms[self.eras[0][1]] if self.eras else None

    @property
    def newest(self) -> Terms | None:
        return self.terms[self.eras[-1][1]] if self.eras else None

    @property
    def open_until(self) -> int:
        return max((window.end for window in self.open.values()), default=self.closed_until)

    @property
    def reach(self) -> int:
        """Nothing more can be said of times before this."""
        return next(iter(self.amendable), self.closed_until)

    def rules(self, window: Window) -> WindowPolicy:
        return self.terms[window.policy].rules

    def takes_rows(self, window: Window) -> bool:
        return window.revision <= self.rules(window).maximum_revisions

    def activate(self, terms: Terms, time: int) -> None:
        """From the end of the last open window. Live traffic is watched from now, not from the end of its history."""
        was_live = self.current.rules.clock == "wall" if self.current else self.closed_until > NEVER
        if terms.rules.clock == "wall" and not was_live and not self.open:
            self.closed_until = max(self.closed_until, time)
        start = self.open_until
        earlier = [era for era in self.eras if era[0] < start] if self.open else []
        self.eras = [*earlier, (start, terms.digest)]
        self.terms[terms.digest] = terms

    def place(self, times: Integers, earliest: int, latest: int) -> Iterable[tuple[int, NDArray[np.intp]]]:
        """Each window's start, or NEVER for rows that are too late, with the positions of its rows."""
        start = earliest - earliest % self.terms[self.eras[-1][1]].rules.length
        if (window := self.open.get(start)) and latest < window.end:
            return [(start, np.arange(len(times)))]
        return groups(self._starts(times))

    def _starts(self, times: Integers) -> Integers:
        """The start of each time's window, or NEVER where that window takes no more rows."""
        starts = np.full(len(times), NEVER)
        for era_start, policy in self.eras:
            aligned = window_starts(times, self.terms[policy].rules.length)
            first = max(era_start, self.closed_until)
            starts = np.where(times >= first, np.maximum(aligned, first), starts)
        late = np.flatnonzero(starts == NEVER)
        if len(late) and (willing := [(w.start, w.end) for w in self.amendable.values() if self.takes_rows(w)]):
            spans = np.array(willing)
            at = spans[:, 0].searchsorted(times[late], "right") - 1
            inside = (at >= 0) & (times[late] < spans[at, 1])
            starts[late[inside]] = spans[at[inside], 0]
        return starts

    def window(self, start: int) -> Window | None:
        """None when there is no room for another open window."""
        if start < self.closed_until:
            return self.amendable[start]
        if start not in self.open and len(self.open) < limits.OPEN_WINDOWS:
            policy = next(policy for era_start, policy in reversed(self.eras) if era_start <= start)
            era_end = next((era_start for era_start, _ in self.eras if era_start > start), FOREVER)
            length = self.terms[policy].rules.length
            self.open[start] = Window(start, min(start - start % length + length, era_end), policy)
        return self.open.get(start)

    def close(self, horizon: int) -> Iterator[Window]:
        """The current policy's windows that end by `horizon`. A run of empty ones comes as one."""
        policy = self.eras[0][1]
        era_end = self.eras[1][0] if len(self.eras) > 1 else FOREVER
        limit = era_end if horizon >= era_end else horizon - horizon % self.terms[policy].rules.length
        if limit <= self.closed_until:
            return
        for start in [*sorted(start for start in self.open if start < limit), limit]:
            if NEVER < self.closed_until < start:
                yield self._pass(Window(self.closed_until, start, policy))
            if start < limit:
                yield self._pass(self.open.pop(start))
        if limit == era_end:
            del self.eras[0]

    def adopt(self, sealed: Sealed) -> list[Window]:
        """Closes a span as another run did. Returns the open windows that were cut differently, and cannot stay."""
        if sealed.start < self.closed_until:
            return []
        overtaken = [self.open.pop(start) for start in list(self.open) if start < sealed.end]
        if (terms := sealed.terms) and (not self.current or terms.version > self.current.version):
            self.terms[terms.digest] = terms
            self.eras = [
                (sealed.start, terms.digest),
                *(e for e in self.eras if self.terms[e[1]].version > terms.version),
            ]
            overtaken += [
                self.open.pop(start)
                for start, w in list(self.open.items())
                if self.terms[w.policy].version < terms.version
            ]
        same = [w for w in overtaken if (w.start, w.end, w.policy) == (sealed.start, sealed.end, sealed.policy)]
        self.closed_until = sealed.end
        if sealed.policy in self.terms:
            self._pass(same[0] if same else Window(sealed.start, sealed.end, sealed.policy))
        while len(self.eras) > 1 and self.eras[1][0] <= sealed.end:
            del self.eras[0]
        return [window for window in overtaken if window not in same]

    def _pass(self, window: Window) -> Window:
        self.closed_until = window.end
        self.amendable[window.start] = window
        return window

    def forget_unused_terms(self) -> None:
        if len(self.terms) > 1:
            used = {policy for _, policy in self.eras} | {window.policy for window in self.amendable.values()}
            self.terms = {digest: terms for digest, terms in self.terms.items() if digest in used}
