"""What the machine does to one monitor's cases: open, extend, worsen and recover them, and decide who is alerted."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import Connection, update

from driftseal.contracts.policy import Policy
from driftseal.contracts.policy.severity import Severity
from driftseal.findings.storage.tables import cases, monitors
from driftseal.findings.triage.case import EVIDENCE, SEVERITIES, Case, Condition, lock, save
from driftseal.findings.triage.history import Entry, Happening, last_resolved_at, record

_WORSE = 1.5  # an effect this many times the snoozed one ends the snooze
_NAMED_SEGMENTS = 20


@dataclass(frozen=True)
class Sighting:
    """What is known now of a run that is drifting or unmeasured."""

    segment: str
    check: str
    condition: Condition
    severity: Severity
    summary: str
    since: datetime
    until: datetime
    windows: int = 0
    reason: str | None = None
    features: list[str] = field(default_factory=list)  # the largest effect first
    effect: float | None = None
    sequence: int | None = None


class Casework:
    """The caller holds the lock on the monitor."""

    def __init__(self, connection: Connection, monitor: str, policy: Policy | None, now: datetime) -> None:
        self._connection, self._monitor, self._now = connection, monitor, now
        self._labels = dict(policy.labels) if policy else {}
        self.cases = {(case.segment, case.check): case for case in lock(connection, cases.c.monitor == monitor)}
        self._condition = self._worst()

    def apply(self, sightings: Sequence[Sighting] = (), ended: dict[tuple[str, str], str | None] | None = None) -> None:
        """`ended` names runs that are over, each with a note."""
        for key, note in (ended or {}).items():
            if (case := self.cases.get(key)) and case.active:
                self._record(case.but(condition="recovered"), "recovered", note)
        # The worst goes first, so that it is the one to raise the alert.
        for sighting in sorted(sightings, key=lambda s: (-SEVERITIES.index(s.severity), -(s.effect or 0), s.segment)):
            self._see(sighting, sightings)
        if ended:
            self._hand_over()
        if (worst := self._worst()) != self._condition:
            self._connection.execute(update(monitors).filter_by(name=self._monitor), {"condition": worst})
            self._condition = worst

    def wake(self) -> None:
        """Ends the snoozes that have run out."""
        for case in sorted(self.cases.values(), key=lambda case: (-case.level, case.led_by is not None)):
            if case.snoozed_until and case.snoozed_until <= self._now:
                tell = self._alert if case.active else self._record
                tell(case.awake(), "woke", note="The snooze ran out.")

    def _see(self, sighting: Sighting, together: Sequence[Sighting]) -> None:
        old = self.cases.get((sighting.segment, sighting.check))
        news = vars(sighting) | {"labels": self._labels, "updated_at": self._now}
        if old is None:
            case = Case(id=0, monitor=self._monitor, opened_at=self._now, **news)
            self._alert(case, "opened", together)
            return
        case = old.but(**news)
        if old.condition == case.condition:
            effects = [effect for effect in (old.effect, case.effect) if effect is not None]
            case = case.but(severity=max(old, case, key=lambda c: c.level).severity, effect=max(effects, default=None))
        worse = (
            case.level > old.level
            or (old.condition, case.condition) == ("unmeasured", "drifting")
            or (old.status, old.condition, case.condition) == ("resolved", "drifting", "unmeasured")
            # A snooze or a resolution covers the drift that was seen, and no other.
            or (not old.in_queue and not set(case.features[:1]) <= set(old.features))
            or (old.snoozed_effect is not None and (case.effect or 0) > _WORSE * old.snoozed_effect)
        )
        # Each forged record is an event of its own, so a resolution does not cover the next.
        again = not old.active or (old.status == "resolved" and old.check == EVIDENCE) or self._outlasts_its_fix(old)
        if again and old.status == "snoozed" and not worse:
            self._record(case, "recurred", "The snooze holds.")
        elif again or worse:
            case = case.reopened() if case.status == "resolved" else case.awake()
            self._alert(case, "recurred" if again else "worsened", together)
        else:
            self.cases[case.segment, case.check] = save(self._connection, case)

    def _outlasts_its_fix(self, old: Case) -> bool:
        """Whether what follows the case's last window came wholly after it was resolved as fixed."""
        fixed_at = last_resolved_at(self._connection, old.id) if old.resolution == "fixed" else None
        return fixed_at is not None and old.until >= fixed_at

    def _alert(self, case: Case, action: Happening, together: Sequence[Sighting] = (), note: str | None = None) -> None:
        """The same drift in many segments alerts once. A case that was put aside speaks for no other."""
        leads = (c for c in self.cases.values() if c.in_queue and c.led_by is None and c.level >= case.level)
        lead = next((other for other in leads if _repeats(case, other)), None)
        entry = Entry(at=self._now, action=action, note=note or case.summary, alert=not lead and case.in_queue)
        also_in = [other.segment for other in together if not lead and _repeats(other, case)][:_NAMED_SEGMENTS]
        case = record(self._connection, case.but(led_by=lead and lead.id), entry, also_in)
        self.cases[case.segment, case.check] = case

    def _hand_over(self) -> None:
        """Drift that outlasts the case that spoke for it gets a voice of its own."""
        over = {case.id for case in self.cases.values() if not case.active}
        for case in sorted(self.cases.values(), key=lambda case: -case.level):
            if case.active and case.led_by in over:
                self._alert(case, "continued")

    def _record(self, case: Case, action: Happening, note: str | None) -> None:
        self.cases[case.segment, case.check] = record(
            self._connection, case, Entry(at=self._now, action=action, note=note)
        )

    def _worst(self) -> str | None:
        conditions = {case.condition for case in self.cases.values()}
        return next((condition for condition in ("drifting", "unmeasured") if condition in conditions), None)


def _repeats(one: Case | Sighting, lead: Case) -> bool:
    alike = (one.check, one.condition) == (lead.check, lead.condition) and one.segment != lead.segment
    return alike and set(one.features[:1]) <= set(lead.features)
