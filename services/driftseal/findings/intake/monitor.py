"""One monitor while its row is locked: how each record moves its tracks, its due time and its cases."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from sqlalchemy import Connection, bindparam, select, update

from driftseal.cases import Track, Tracks, follow
from driftseal.contracts.documents import PublishedPolicy, Verdict, WindowId
from driftseal.contracts.errors import BadEvidence
from driftseal.contracts.names import WHOLE_WINDOW
from driftseal.contracts.policy import Policy
from driftseal.contracts.policy.severity import Severity
from driftseal.contracts.policy.window import WindowPolicy
from driftseal.contracts.results import Result, finding_status
from driftseal.contracts.time import to_datetime, to_instant, window_end
from driftseal.evidence import Archive, Signed
from driftseal.findings.storage.database import insert
from driftseal.findings.storage.tables import monitors
from driftseal.findings.triage import severity
from driftseal.findings.triage.case import POLICY
from driftseal.findings.triage.casework import Casework, Sighting
from driftseal.findings.triage.headline import headline

_KEPT = ("policy", "policy_version", "due_at", "tracks", "last_status", "last_since", "last_until")
_LOCK = (
    select(monitors.c.name, *monitors.c[_KEPT])
    .where(monitors.c.name.in_(bindparam("names")))
    .order_by(monitors.c.name)
    .with_for_update()
)
_SAVE = update(monitors).where(monitors.c.name == bindparam("key"))


class Monitor:
    def __init__(self, connection: Connection, archive: Archive, now: datetime, row: dict[str, Any]) -> None:
        self._connection, self._archive, self._now = connection, archive, now
        self.name: str = row.pop("name")
        self.row, self._as_read = row, dict(row)

    @cached_property
    def casework(self) -> Casework:
        return Casework(self._connection, self.name, self.policy(), self._now)

    def policy(self, digest: str | None = None) -> Policy | None:
        """That one, or the newest."""
        if digest := digest or self.row["policy"]:
            with suppress(BadEvidence):  # the evaluator reports it, as an ERROR result
                return self._archive.policy(self.name, digest).document.policy
        return None

    def adopt(self, signed: Signed[PublishedPolicy]) -> None:
        policy = signed.document.policy
        if policy.version > (self.row["policy_version"] or 0):
            due_at = self.row["due_at"] or _next_due([policy.require_publishable()[1]], signed.document.issued_at)
            self.row |= {"policy": signed.digest, "policy_version": policy.version, "due_at": due_at}
            self.clear(POLICY, "A policy was published.")

    def judge(self, verdict: Verdict, lagging: dict[str, int]) -> dict[str, Any]:
        """Returns the span that the window now belongs to. `lagging` has seconds by producer."""
        window, policy = verdict.window, self.policy(verdict.policy)
        self._follow(policy, verdict)
        # The next window may be under this policy or a newer one.
        rules = [each.window for each in (policy, self.policy()) if each and each.window]
        if rules and self._is_newest(window):
            due_at = _next_due(rules, max(window.end, self._now) if rules[0].clock == "event" else window.end)
            # Results come, only late, and the next one will wait for the same producers.
            lag = timedelta(seconds=max(lagging.values(), default=0))
            self.row["due_at"] = due_at and due_at + lag
        return self._span(window, finding_status(verdict.results))

    def report(self, check: str, reason: str, grade: Severity | None = None, since: datetime | None = None) -> None:
        """A gap that no result can tell of."""
        old = self.casework.cases.get((WHOLE_WINDOW, check))
        since = old.since if old and old.active else since or self._now
        grade = grade or severity.of_gap(self.policy())
        summary = f"{reason[0].upper()}{reason[1:]}."
        self.casework.apply([Sighting(WHOLE_WINDOW, check, "unmeasured", grade, summary, since, self._now, 0, reason)])

    def clear(self, check: str, note: str) -> None:
        self.casework.apply(ended={(WHOLE_WINDOW, check): note})

    def _is_newest(self, window: WindowId) -> bool:
        """Neither a revision, nor a window that was missed and comes after later ones."""
        return not window.revision and (self.row["last_until"] is None or window.end > self.row["last_until"])

    def _is_resolved(self, key: tuple[str, str]) -> bool:
        return key in self.casework.cases and self.casework.cases[key].status == "resolved"

    def _follow(self, policy: Policy | None, verdict: Verdict) -> None:
        before: Tracks = {(t.segment, t.check): t for t in map(Track.model_validate, self.row["tracks"] or [])}
        results = {(result["segment"], result["check"]): result for result in verdict.results}
        changed = follow(policy, before, verdict.window, verdict.results, self._is_resolved)
        # A verdict of one result is an evaluation that failed, and says nothing of what the policy holds.
        dropped = before.keys() - results.keys() if len(results) > 1 and self._is_newest(verdict.window) else set()
        if not changed and not dropped:
            return
        self.row["tracks"] = [t.model_dump(mode="json") for key, t in (before | changed).items() if key not in dropped]

        ended: dict[tuple[str, str], str | None] = dict.fromkeys(dropped, "The policy no longer checks this.")
        sightings = []
        for key, track in changed.items():
            if track.condition == "recovered" and key in before and before[key].condition != "recovered":
                ended[key] = None
            elif key in results and (sighting := _sighting(policy, track, results[key], verdict.sequence)):
                sightings.append(sighting)
        if sightings or ended:
            self.casework.apply(sightings, ended)

    def _span(self, window: WindowId, status: str) -> dict[str, Any]:
        since, row = window.start, self.row
        if self._is_newest(window):
            if (row["last_until"], row["last_status"]) == (window.start, status):
                since = row["last_since"]
            row |= {"last_status": status, "last_since": since, "last_until": window.end}
        elif window.revision and window.end == row["last_until"] and status != row["last_status"]:
            row |= {"last_status": status, "last_since": window.end}  # the next window starts a span of its own
        return {
            "monitor": self.name,
            "since": since,
            "until": window.end,
            "revision": window.revision,
            "finding_status": status,
        }

    @property
    def changed(self) -> bool:
        return self.row != self._as_read


def lock_monitors(connection: Connection, archive: Archive, now: datetime, names: Iterable[str]) -> dict[str, Monitor]:
    """Work on one monitor is done in turn, whichever process does it. Locks are taken in order of name."""
    wanted = {"names": sorted(set(names))}
    rows = connection.execute(_LOCK, wanted).mappings().all()
    if unknown := sorted(set(wanted["names"]) - {row["name"] for row in rows}):
        connection.execute(insert(connection, monitors).on_conflict_do_nothing(), [{"name": name} for name in unknown])
        rows = connection.execute(_LOCK, wanted).mappings().all()
    return {row["name"]: Monitor(connection, archive, now, dict(row)) for row in rows}


def save_monitors(connection: Connection, locked: Iterable[Monitor]) -> None:
    if rows := [monitor.row | {"key": monitor.name} for monitor in locked if monitor.changed]:
        connection.execute(_SAVE, rows)


def _sighting(policy: Policy | None, track: Track, result: Result, sequence: int) -> Sighting | None:
    """None when this result is no evidence for the track's condition."""
    drifted = track.condition == "drifting" and result["finding_features"]
    unmeasured = track.condition == "unmeasured" and result["finding_status"] == "UNKNOWN"
    if not (drifted or unmeasured) or not (track.since and track.until):
        return None
    effect, effects = result.get("effect") if drifted else None, result.get("effects", {})
    features = sorted(track.features, key=lambda name: -effects.get(name, 0))
    return Sighting(
        segment=track.segment,
        check=track.check,
        condition="drifting" if drifted else "unmeasured",
        severity=severity.of_drift(policy, effect) if drifted else severity.of_gap(policy),
        summary=headline(result, features if drifted else []),
        since=track.since,
        until=track.until,
        windows=track.windows,
        reason=track.reason,
        features=features,
        effect=effect,
        sequence=sequence,
    )


def _next_due(possible_rules: list[WindowPolicy], after: datetime) -> datetime | None:
    """When the window that follows `after` is overdue, under any of these rules. History is never due."""
    if possible_rules[-1].clock == "event":
        return None
    start = to_instant(after)
    return to_datetime(max(window_end(start, r.length) + r.grace + r.overdue_after for r in possible_rules))
