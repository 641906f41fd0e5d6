"""Opens, extends, worsens and recovers one monitor's cases, and decides which changes alert."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from driftseal.cases import severity
from driftseal.cases.case import Case, Resolution
from driftseal.cases.events import Entry, Happening
from driftseal.cases.faults import Observed
from driftseal.cases.incidents import Incidents
from driftseal.cases.sighting import Judged, Sighting, sighting_of
from driftseal.cases.store import CaseStore, Key
from driftseal.cases.tracks import Tracks, follow, gaps_among
from driftseal.cases.update import Update, update_case, with_news
from driftseal.checks.result import Fault, Result
from driftseal.contracts.names import WHOLE_WINDOW
from driftseal.contracts.windows import WindowId
from driftseal.policy import Policy
from driftseal.policy.severity import Severity

_SNOOZE_RAN_OUT = "The snooze ran out."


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
        changed = follow(judged.policy, tracks, judged.window, judged.results, self._resolution)
        dropped: set[Key] = set()
        if judged.is_newest and judged.has_every_check:
            dropped = tracks.keys() - {(result.segment, result.check) for result in judged.results}

        ended: dict[Key, str | None] = dict.fromkeys(dropped, "The policy no longer checks this.")
        for key, track in changed.items():
            if track.condition == "recovered":
                ended[key] = None
        self._apply(list(_sightings(tracks, changed, judged)), ended)
        return {key: track for key, track in (tracks | changed).items() if key not in dropped}

    def report_gap(
        self, check: str, reason: str, grade: Severity | None = None, since: datetime | None = None
    ) -> None:
        """A gap that no result can report, such as an overdue one."""
        old = self._store.cases.get((WHOLE_WINDOW, check))
        last_seen = since or self._now
        if old and old.active:
            since = old.since
            last_seen = old.until
        sighting = Sighting(
            segment=WHOLE_WINDOW,
            check=check,
            condition="unmeasured",
            severity=grade or severity.of_gap(self._policy),
            summary=f"{reason[0].upper()}{reason[1:]}.",
            since=since or self._now,
            until=self._now,
            observed=Observed([Fault("", check, 1.0, 0.0)], last_seen, self._now),
            reason=reason,
        )
        self._apply([sighting], {})

    def end_gap(self, check: str, note: str) -> None:
        self._apply([], {(WHOLE_WINDOW, check): note})

    def end_all(self, note: str) -> None:
        self._apply([], dict.fromkeys(self._store.cases, note))

    def end_snoozes(self) -> None:
        """Those that have run out. A lead goes before its followers, and alerts for them."""
        woken: dict[int, Case] = {}  # the case that alerted, by the id of its former incident
        for case in sorted(self._store.cases.values(), key=lambda case: case.led_by is not None):
            if not case.snoozed_until or case.snoozed_until > self._now:
                continue
            incident = case.led_by or case.id
            lead = woken.get(incident) or self._store.get(incident)
            if lead.id != case.id and lead.active and lead.in_queue:
                self._record(case.awake().but(led_by=lead.id), "woke", _SNOOZE_RAN_OUT)
                continue
            entry = Entry(at=self._now, action="woke", note=_SNOOZE_RAN_OUT, alert=case.active)
            woken[incident] = self._store.record(case.awake().but(led_by=None), entry)

    def _apply(self, sightings: Sequence[Sighting], ended: Mapping[Key, str | None]) -> None:
        """`ended` has the runs that are over, each with a note."""
        for key, note in ended.items():
            case = self._store.cases.get(key)
            if case and case.active:
                self._record(case.but(condition="recovered"), "recovered", note)

        news = []
        for update in map(self._update, sightings):
            if update.news:
                news.append(update)
            elif update.action:
                self._record(update.case.but(led_by=None), update.action, update.note)
            else:
                self._store.save(update.case)
        if news:
            window = self._policy.window if self._policy else None
            length = timedelta(microseconds=window.length if window else 0)
            Incidents(self._store, self._now, length).report(news)

    def _update(self, sighting: Sighting) -> Update:
        old = self._store.cases.get((sighting.segment, sighting.check))
        if old is None:
            moments = {"opened_at": self._now, "updated_at": self._now}
            old = Case(id=0, monitor=self._monitor, **moments, **sighting.case_fields())
        labels = dict(self._policy.labels) if self._policy else {}
        old = old.but(labels=labels, updated_at=self._now)
        fixed_at = self._store.last_resolved_at(old) if old.resolution == "fixed" else None
        update = update_case(old, sighting, self._policy, fixed_at)
        if update.news or not update.case.in_queue:
            return update
        return self._if_outlasting_its_lead(update, sighting)

    def _if_outlasting_its_lead(self, update: Update, sighting: Sighting) -> Update:
        """A fault that goes on after its incident has ended gets an alert of its own."""
        outlasting = [
            fault
            for fault in filter(sighting.observed.shows, update.case.faults)
            if fault.led_by and not self._store.get(fault.led_by).active
        ]
        if not outlasting:
            return update
        return with_news(Update(update.case, "continued"), sighting, outlasting)

    def _record(self, case: Case, action: Happening, note: str | None) -> None:
        self._store.record(case, Entry(at=self._now, action=action, note=note))

    def _resolution(self, key: Key) -> Resolution | None:
        case = self._store.cases.get(key)
        return case.resolution if case and case.status == "resolved" else None


def _sightings(tracks: Tracks, changed: Tracks, window: JudgedWindow) -> Iterator[Sighting]:
    """Of each result that changed its track, or that has something to say of an open run."""
    gaps = gaps_among(window.results)
    with_moved_outputs = {
        result.segment
        for result in window.results
        if result.finding_features and result.movement().outputs == "moved"
    }
    for result in window.results:
        key = (result.segment, result.check)
        track = changed.get(key) or tracks.get(key)
        if track is None or track.condition in ("quiet", "recovered"):
            continue
        # A revision may show a new fault, and a drifting check may stop giving a verdict.
        if key not in changed and track.condition != "drifting":
            continue
        outputs_moved = result.segment in with_moved_outputs
        judged = Judged(
            result, window.window, window.sequence, window.policy, key in gaps, outputs_moved
        )
        sighting = sighting_of(track, judged)
        if sighting:
            yield sighting
