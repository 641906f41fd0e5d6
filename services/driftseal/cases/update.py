"""How one sighting changes its case, and whether that is news."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from driftseal.cases.case import EVIDENCE, SEVERITIES, Case
from driftseal.cases.events import Happening, News
from driftseal.cases.faults import FaultRules, KnownFault, remember
from driftseal.cases.sighting import Sighting
from driftseal.contracts.names import BREAKS
from driftseal.policy import Policy

_ENDS_A_SNOOZE = 1.5  # times the effect that was snoozed
# Windows without a fault, after which it is news again
_FORGETS_A_FAULT = 6
_FORGETS_SLOW_DRIFT = 60
_SLOW_DRIFT_REMEMBERED = timedelta(days=30)  # at least


@dataclass(frozen=True)
class Update:
    """A case as one window leaves it. Without an action, nobody needs to hear of the change."""

    case: Case
    action: Happening | None = None
    note: str | None = None
    news: News | None = None  # what asks for a person's attention
    faults: tuple[KnownFault, ...] = ()  # that the news is of
    starts_run: bool = False


def update_case(
    old: Case, sighting: Sighting, policy: Policy | None, fixed_at: datetime | None
) -> Update:
    """`old` has the id 0 if it is new. `fixed_at` is when it was resolved as fixed, if it is."""
    case = _as_sighted(old, sighting)
    starts_run = not old.id or _has_recurred(old, sighting, fixed_at)
    is_slow = _is_slow_drift(sighting, policy)
    rules = FaultRules(
        budget=sighting.budget,
        forget_after=_forget_after(old, sighting, policy),
        is_silenced=not old.in_queue,
        growth_is_news=not (is_slow and old.in_queue),
    )
    # Slow drift comes and goes with the seasons, and each feature's is told once.
    is_accepted = old.in_queue or old.resolution == "expected"
    is_known_run = old.status == "snoozed" or (is_slow and is_accepted)
    known = old.faults if is_known_run or not starts_run else []
    run_start = sighting.since if starts_run or old.condition != case.condition else None
    all_faults, new_faults = remember(known, sighting.observed, rules, run_start)
    if not old.faults and old.condition == case.condition == "unmeasured" and not starts_run:
        new_faults = []  # release 0.1.0 opened it, and kept no record of its reasons
    case = case.but(faults=all_faults)

    has_worsened = bool(new_faults) or _has_worsened(old, case)
    if starts_run and is_known_run and not has_worsened:
        note = "The snooze holds." if old.status == "snoozed" else case.summary
        return Update(case, "recurred", note, starts_run=True)
    if not starts_run and not has_worsened:
        return Update(case)

    action: Happening = "worsened"
    if starts_run:
        action = "recurred" if old.id else "opened"
    # Each run of breaks is another incident, which whoever held the last has not seen.
    is_unheld = case.status == "resolved" or (starts_run and case.check == BREAKS)
    case = case.reopened() if is_unheld else case.awake()
    return with_news(Update(case, action, starts_run=starts_run), sighting, new_faults)


def with_news(update: Update, sighting: Sighting, faults: list[KnownFault]) -> Update:
    """The update, telling of these faults or else of all that the window shows."""
    news = sighting.news(faults)
    if not faults:
        reported = [each for each in update.case.faults if each.state == "reported"]
        faults = list(filter(sighting.observed.shows, reported))
    highest = max(update.case.severity, news.severity, key=SEVERITIES.index)
    return replace(update, case=update.case.but(severity=highest), news=news, faults=tuple(faults))


def _as_sighted(old: Case, sighting: Sighting) -> Case:
    """While its run lasts, a case keeps its highest severity and effect."""
    is_gap_in_drift = sighting.condition == "drifting" and not (
        sighting.result and sighting.result.finding_features
    )
    if is_gap_in_drift:  # not knowing never mutes drift that was seen
        return old
    case = old.but(**sighting.case_fields())
    if old.condition != case.condition or case.since > old.until:
        return case
    effects = [effect for effect in (old.effect, case.effect) if effect is not None]
    highest = max(old.severity, case.severity, key=SEVERITIES.index)
    if case.check == BREAKS:  # only news raises it, so that noise around a threshold pages nobody
        highest = old.severity
    return case.but(severity=highest, effect=max(effects, default=None))


def _is_slow_drift(sighting: Sighting, policy: Policy | None) -> bool:
    has_breaks = policy is not None and policy.breaks is not None
    return has_breaks and sighting.condition == "drifting" and sighting.severity == "low"


def _forget_after(old: Case, sighting: Sighting, policy: Policy | None) -> timedelta | None:
    if old.status == "snoozed" or sighting.result is None:
        return None
    length = sighting.observed.end - sighting.observed.start
    if sighting.check == BREAKS:
        return sighting.budget.clean_windows * length
    if policy and policy.breaks and sighting.condition == "drifting":
        return max(_SLOW_DRIFT_REMEMBERED, _FORGETS_SLOW_DRIFT * length)
    return _FORGETS_A_FAULT * length


def _has_recurred(old: Case, sighting: Sighting, fixed_at: datetime | None) -> bool:
    if not old.active:
        return True
    if old.status == "resolved" and old.check == EVIDENCE:
        return True  # each forged record is a new event, which no resolution covers
    if fixed_at is None:
        return False
    start = sighting.observed.start
    followed_a_clean_window = start > old.until
    return start >= fixed_at or followed_a_clean_window


def _has_worsened(old: Case, case: Case) -> bool:
    if case.level > old.level:
        return True
    change = (old.condition, case.condition)
    if change == ("unmeasured", "drifting"):
        return True
    if change == ("drifting", "unmeasured") and old.status == "resolved":
        return True
    if old.snoozed_effect is None:
        return False
    return (case.effect or 0) > _ENDS_A_SNOOZE * old.snoozed_effect
