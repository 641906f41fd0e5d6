"""A monitor's windows along event time: amendable ones, then open ones, under one policy after another."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from driftseal.assembler.machine.events import Integers, Terms
from driftseal.contracts import limits
from driftseal.contracts.time import FOREVER, NEVER
from driftseal.rows.cut import window_starts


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
    sealed_doubt: tuple[int, int, int] = (0, 0, 0)  # rows lost, producers timed out, offsets lost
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

    def activate(self, terms: Terms, time: int) -> None:
        """From the end of the last open window. Live traffic is watched from now, not from the end of its history."""
        was_live = self.current and self.current.rules.clock == "wall"
        if terms.rules.clock == "wall" and not was_live and not self.open:
            self.closed_until = max(self.closed_until, time)
        start = self.open_until
        earlier = [era for era in self.eras if era[0] < start] if self.open else []
        self.eras = [*earlier, (start, terms.digest)]
        self.terms[terms.digest] = terms

    def starts(self, times: Integers) -> Integers:
        """The start of each time's window, or NEVER where that window takes no more rows."""
        starts = np.full(len(times), NEVER)
        for era_start, policy in self.eras:
            aligned = window_starts(times, self.terms[policy].rules.length)
            first = max(era_start, self.closed_until)
            starts = np.where(times >= first, np.maximum(aligned, first), starts)
        late = np.flatnonzero(starts == NEVER)
        if len(late) and self.amendable:
            spans = np.array([(window.start, window.end) for window in self.amendable.values()])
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

    def _pass(self, window: Window) -> Window:
        self.closed_until = window.end
        self.amendable[window.start] = window
        return window

    def forget_unused_terms(self) -> None:
        if len(self.terms) > 1:
            used = {policy for _, policy in self.eras} | {window.policy for window in self.amendable.values()}
            self.terms = {digest: terms for digest, terms in self.terms.items() if digest in used}
