"""Opens, extends, worsens and recovers one monitor's cases, and decides which changes alert."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from driftseal.cases import severity
from driftseal.cases.case import EVIDENCE, SEVERITIES, Case
from driftseal.cases.events import Entry, Happening
from driftseal.cases.sighting import Sighting, sighting_of
from driftseal.cases.tracks import Tracks, follow
from driftseal.checks.result import Result
from driftseal.contracts.names import WHOLE_WINDOW
from driftseal.contracts.windows import WindowId
from driftseal.policy import Policy
from driftseal.policy.severity import Severity

Key = tuple[str, str]  # segment and check

_ENDS_A_SNOOZE = 1.5  # times the effect that was snoozed
_NAMED_SEGMENTS = 20


class CaseStore(Protocol):
    """Where one monitor's cases are kept. A case whose id is 0 is new, and the store numbers it."""

    @property
    def cases(self) -> Mapping[Key, Case]: ...

    def save(self, case: Case) -> None:
        """For a change that nobody needs to hear of."""

    def record(self, case: Case, entry: Entry, also_in: list[str]) -> None:
        """Saves the case with an event. `also_in` names other segments with the same drift."""

    def last_resolved_at(self, case: Case) -> datetime | None: ...


@dataclass(frozen=True)
class JudgedWindow:
    """One window's results, on every segment."""

    window: WindowId
    sequence: int
    results: Sequence[Result]
    policy: Policy | None  # that judged it. None if it could not be verified.
    is_newest: bool = True  # neither a revision, nor one that was missed and comes late

    @property
    def has_every_check(self) -> bool:
        """An evaluation that failed gives one result in place of them all."""
        return len(self.results) > 1


class Reducer:
    """Applies what happened at one moment to one monitor's cases."""

    def __init__(
        self, store: CaseStore, monitor: str, policy: Policy | None, now: datetime
    ) -> None:
        """`policy` is the monitor's newest."""
        self._store = store
        self._monitor = monitor
        self._policy = policy
        self._now = now

    def take_window(self, tracks: Tracks, judged: JudgedWindow) -> Tracks:
        """Changes the cases, and returns the monitor's tracks after this window."""
        results = {(result.segment, result.check): result for result in judged.results}
        changed = follow(judged.policy, tracks, judged.window, judged.results, self._is_resolved)
        dropped: set[Key] = set()
        if judged.is_newest and judged.has_every_check:
            dropped = tracks.keys() - results.keys()

        ended: dict[Key, str | None] = dict.fromkeys(dropped, "The policy no longer checks this.")
        sightings = []
        for key, track in changed.items():
            if track.condition == "recovered":
                ended[key] = None
                continue
            sighting = sighting_of(track, results[key], judged.policy, judged.sequence)
            if sighting:
                sightings.append(sighting)
        self._apply(sightings, ended)
        return {key: track for key, track in (tracks | changed).items() if key not in dropped}

    def report_gap(
        self, check: str, reason: str, grade: Severity | None = None, since: datetime | None = None
    ) -> None:
        """A gap that no result can report, such as an overdue one."""
        old = self._store.cases.get((WHOLE_WINDOW, check))
        if old and old.active:
            since = old.since
        sighting = Sighting(
            segment=WHOLE_WINDOW,
            check=check,
            condition="unmeasured",
            severity=grade or severity.of_gap(self._policy),
            summary=f"{reason[0].upper()}{reason[1:]}.",
            since=since or self._now,
            until=self._now,
            reason=reason,
        )
        self._apply([sighting], {})

    def end_gap(self, check: str, note: str) -> None:
        self._apply([], {(WHOLE_WINDOW, check): note})

    def end_all(self, note: str) -> None:
        self._apply([], dict.fromkeys(self._store.cases, note))

    def end_snoozes(self) -> None:
        """Those that have run out. The worst case goes first, and a lead before its followers."""
        cases = sorted(
            self._store.cases.values(), key=lambda case: (-case.level, case.led_by is not None)
        )
        for case in cases:
            if case.snoozed_until and case.snoozed_until <= self._now:
                note = "The snooze ran out."
                if case.active:
                    self._alert(case.awake(), "woke", note=note)
                else:
                    self._record(case.awake(), "woke", note)

    def _apply(self, sightings: Sequence[Sighting], ended: Mapping[Key, str | None]) -> None:
        """`ended` has the runs that are over, each with a note."""
        for key, note in ended.items():
            case = self._store.cases.get(key)
            if case and case.active:
                self._record(case.but(condition="recovered"), "recovered", note)
        for sighting in sorted(sightings, key=_worst_first):  # the first of a group is its lead
            self._see(sighting, sightings)
        if ended:
            self._alert_if_lead_recovered()

    def _see(self, sighting: Sighting, together: Sequence[Sighting]) -> None:
        old = self._store.cases.get((sighting.segment, sighting.check))
        labels = dict(self._policy.labels) if self._policy else {}
        fields = vars(sighting) | {"labels": labels, "updated_at": self._now}
        if old is None:
            case = Case(id=0, monitor=self._monitor, opened_at=self._now, **fields)
            self._alert(case, "opened", together)
            return

        case = _with_worst_of_run(old, old.but(**fields))
        has_worsened = _has_worsened(old, case)
        has_recurred = self._has_recurred(old)
        if has_recurred and old.status == "snoozed" and not has_worsened:
            self._record(case, "recurred", "The snooze holds.")
        elif has_recurred or has_worsened:
            case = case.reopened() if case.status == "resolved" else case.awake()
            self._alert(case, "recurred" if has_recurred else "worsened", together)
        else:
            self._store.save(case)

    def _has_recurred(self, old: Case) -> bool:
        if not old.active:
            return True
        if old.status == "resolved" and old.check == EVIDENCE:
            return True  # each forged record is a new event, which no resolution covers
        if old.resolution != "fixed":
            return False
        fixed_at = self._store.last_resolved_at(old)
        return fixed_at is not None and old.until >= fixed_at  # the new window began after the fix

    def _alert(
        self,
        case: Case,
        action: Happening,
        together: Sequence[Sighting] = (),
        note: str | None = None,
    ) -> None:
        """The same drift in many segments alerts once, on the case that leads them."""
        lead = self._lead_for(case)
        also_in = []
        if lead is None:
            also_in = [other.segment for other in together if _repeats(other, case)]
        is_alert = lead is None and case.in_queue
        entry = Entry(at=self._now, action=action, note=note or case.summary, alert=is_alert)
        case = case.but(led_by=lead.id if lead else None)
        self._store.record(case, entry, also_in[:_NAMED_SEGMENTS])

    def _lead_for(self, case: Case) -> Case | None:
        """A snoozed or resolved case leads no other, since nobody is looking at it."""
        for other in self._store.cases.values():
            can_lead = other.in_queue and other.led_by is None and other.level >= case.level
            if can_lead and _repeats(case, other):
                return other
        return None

    def _alert_if_lead_recovered(self) -> None:
        """Alerts on a grouped case when its lead has recovered."""
        cases = sorted(self._store.cases.values(), key=lambda case: -case.level)
        recovered = {case.id for case in cases if not case.active}
        for case in cases:
            if case.active and case.led_by in recovered:
                self._alert(case, "continued")

    def _record(self, case: Case, action: Happening, note: str | None) -> None:
        self._store.record(case, Entry(at=self._now, action=action, note=note), [])

    def _is_resolved(self, key: Key) -> bool:
        case = self._store.cases.get(key)
        return case is not None and case.status == "resolved"


def _worst_first(sighting: Sighting) -> tuple[int, float, str]:
    return -SEVERITIES.index(sighting.severity), -(sighting.effect or 0), sighting.segment


def _with_worst_of_run(old: Case, case: Case) -> Case:
    """While its condition lasts, a case keeps its highest severity and effect."""
    if old.condition != case.condition:
        return case
    effects = [effect for effect in (old.effect, case.effect) if effect is not None]
    highest = max(old.severity, case.severity, key=SEVERITIES.index)
    return case.but(severity=highest, effect=max(effects, default=None))


def _has_worsened(old: Case, case: Case) -> bool:
    if case.level > old.level:
        return True
    change = (old.condition, case.condition)
    if change == ("unmeasured", "drifting"):
        return True
    if change == ("drifting", "unmeasured") and old.status == "resolved":
        return True
    # A snooze or a resolution covers the drift that was seen, and no other.
    if not old.in_queue and not _has_worst_feature_of(old, case):
        return True
    if old.snoozed_effect is None:
        return False
    return (case.effect or 0) > _ENDS_A_SNOOZE * old.snoozed_effect


def _repeats(one: Case | Sighting, lead: Case) -> bool:
    """Whether it shows, in another segment, what the lead shows."""
    is_same_kind = (one.check, one.condition) == (lead.check, lead.condition)
    return is_same_kind and one.segment != lead.segment and _has_worst_feature_of(lead, one)


def _has_worst_feature_of(case: Case, other: Case | Sighting) -> bool:
    return not other.features or other.features[0] in case.features
