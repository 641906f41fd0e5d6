"""What a case remembers of each fault, so that it alerts on a new one and on no other."""

from datetime import datetime, timedelta
from typing import Literal, NamedTuple, Self

from pydantic import AwareDatetime, BaseModel, ConfigDict

from driftseal.cases.budget import Budget
from driftseal.checks.result import Fault

_GROWTH = 1.5  # times the effect that was known
_LEAST_GROWTH = 0.2

FaultKey = tuple[str, str, tuple[str, ...]]  # feature, kind and slice


class KnownFault(BaseModel):
    """One thing that is wrong, or lately was. A gap's kind is the code of its reason."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True, defer_build=True)

    feature: str
    kind: str
    where: tuple[str, ...] = ()
    """The terms of its slice, if it lies in one."""
    effect: float
    """The largest. While the case is snoozed or resolved, it stays what a person last saw."""
    since: AwareDatetime
    until: AwareDatetime
    state: Literal["suspected", "reported"] = "suspected"
    evidence: float = 0.0
    """Of a suspected fault, the CUSUM of its findings."""
    led_by: int | None = None
    """The case whose alert stood for it."""

    @property
    def key(self) -> FaultKey:
        return self.feature, self.kind, self.where

    def is_like(self, fault: "Fault | KnownFault") -> bool:
        """Slices that share a term are taken for one, since windows may name either."""
        if (self.feature, self.kind) != (fault.feature, fault.kind):
            return False
        return not self.where or not fault.where or not set(self.where).isdisjoint(fault.where)

    def but(self, **changes: object) -> Self:
        """A copy with these fields changed."""
        return self.model_copy(update=changes)


class Observed(NamedTuple):
    """The faults of one result, and the span of its window."""

    faults: list[Fault]
    start: datetime
    end: datetime

    def shows(self, known: KnownFault) -> bool:
        return any(map(known.is_like, self.faults))


class FaultRules(NamedTuple):
    budget: Budget
    forget_after: timedelta | None  # without a finding
    is_silenced: bool  # the case is snoozed or resolved
    growth_is_news: bool


def remember(
    known: list[KnownFault], observed: Observed, rules: FaultRules, run_start: datetime | None
) -> tuple[list[KnownFault], list[KnownFault]]:
    """All that is known after this window, and those of its faults that are news.

    `run_start` is given when the window opens a run, whose faults then need no further evidence.
    """
    remembered = {}
    for old in known:
        if rules.forget_after is None or observed.start - old.until < rules.forget_after:
            remembered[old.key] = old

    news = []
    for fault in observed.faults:
        before = next((old for old in remembered.values() if old.is_like(fault)), None)
        if before and fault.is_further and observed.end > before.until:
            del remembered[before.key]
            before = None
        after = (
            _seen_again(before, fault, observed, rules)
            if before
            else _first_seen(fault, observed, run_start)
        )
        if after.state == "suspected" and (run_start or _is_confirmed(after, fault, rules.budget)):
            after = after.but(state="reported", evidence=0.0)
            news.append(after)
        elif (
            before
            and after.state == "reported"
            and rules.growth_is_news
            and _has_grown(before, fault)
        ):
            after = after.but(effect=fault.effect, since=observed.start, led_by=None)
            news.append(after)
        elif after.state == "suspected":
            after = after.but(evidence=after.evidence + rules.budget.rise)
        remembered[after.key] = after
    return list(remembered.values()), news


def _first_seen(fault: Fault, observed: Observed, run_start: datetime | None) -> KnownFault:
    return KnownFault(
        feature=fault.feature,
        kind=fault.kind,
        where=fault.where,
        effect=fault.effect,
        since=run_start or observed.start,
        until=observed.end,
    )


def _seen_again(
    before: KnownFault, fault: Fault, observed: Observed, rules: FaultRules
) -> KnownFault:
    effect = max(before.effect, fault.effect)
    if rules.is_silenced and before.state == "reported":
        effect = before.effect
    after = before.but(effect=effect, until=max(before.until, observed.end))
    if before.state == "reported":
        return after
    if observed.end <= before.until:  # a revision, whose window has been counted
        return after.but(evidence=before.evidence - rules.budget.rise)
    clean_windows = max(0.0, (observed.start - before.until) / (observed.end - observed.start))
    evidence = max(0.0, before.evidence - clean_windows * rules.budget.fall)
    return after.but(evidence=evidence, since=before.since if evidence else observed.start)


def _is_confirmed(known: KnownFault, fault: Fault, budget: Budget) -> bool:
    """By the same two rules that open a case, so that the budget holds while one is open."""
    has_persisted = known.evidence + budget.rise >= budget.enough
    return has_persisted or budget.is_severe(fault.effect, fault.p_value)


def _has_grown(before: KnownFault, fault: Fault) -> bool:
    return fault.effect >= max(_GROWTH * before.effect, before.effect + _LEAST_GROWTH)
