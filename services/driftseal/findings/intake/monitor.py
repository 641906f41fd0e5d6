"""One monitor while its row is locked: how each record moves its tracks, its due time and its cases."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from sqlalchemy import Connection, bindparam, select, update

from driftseal.cases.case import POLICY
from driftseal.cases.reducer import JudgedWindow, Reducer
from driftseal.cases.tracks import Track
from driftseal.checks.result import finding_status
from driftseal.contracts.errors import BadEvidence
from driftseal.contracts.time import to_datetime, to_instant, window_end
from driftseal.contracts.window_policy import WindowPolicy
from driftseal.contracts.windows import WindowId
from driftseal.findings.triage.case_store import DatabaseCases
from driftseal.infra.database.connection import insert
from driftseal.infra.database.tables import monitors
from driftseal.infra.evidence import Archive, Signed
from driftseal.infra.evidence.documents import PublishedPolicy, Verdict
from driftseal.policy import Policy

_KEPT = ("policy", "policy_version", "due_at", "tracks", "last_status", "last_since", "last_until")
_LOCK = (
    select(monitors.c.name, *monitors.c[_KEPT])
    .where(monitors.c.name.in_(bindparam("names")))
    .order_by(monitors.c.name)
    .with_for_update()
)
_SAVE = update(monitors).where(monitors.c.name == bindparam("key"))


class LockedMonitor:
    def __init__(
        self, connection: Connection, archive: Archive, now: datetime, row: dict[str, Any]
    ) -> None:
        self._connection, self._archive, self._now = connection, archive, now
        self.name: str = row.pop("name")
        self.row, self._as_read = row, dict(row)

    @cached_property
    def reducer(self) -> Reducer:
        store = DatabaseCases(self._connection, self.name)
        return Reducer(store, self.name, self.policy(), self._now)

    def policy(self, digest: str | None = None) -> Policy | None:
        """That one, or the newest."""
        if digest := digest or self.row["policy"]:
            with suppress(BadEvidence):  # the evaluator reports it, as an ERROR result
                return self._archive.policy(self.name, digest).document.policy
        return None

    def adopt(self, signed: Signed[PublishedPolicy]) -> None:
        policy = signed.document.policy
        if policy.version > (self.row["policy_version"] or 0):
            due_at = self.row["due_at"] or _next_due(
                [policy.require_publishable()[1]], signed.document.issued_at
            )
            self.row |= {
                "policy": signed.digest,
                "policy_version": policy.version,
                "due_at": due_at,
            }
            self.reducer.end_gap(POLICY, "A policy was published.")

    def judge(self, verdict: Verdict, lagging: dict[str, int]) -> dict[str, Any]:
        """Returns the span that the window now belongs to. `lagging` has seconds by producer."""
        window, policy = verdict.window, self.policy(verdict.policy)
        self._follow(policy, verdict)
        # The next window may be under this policy or a newer one.
        rules = [each.window for each in (policy, self.policy()) if each and each.window]
        if rules and self._is_newest(window):
            due_at = _next_due(
                rules, max(window.end, self._now) if rules[0].clock == "event" else window.end
            )
            # Results come, only late, and the next one will wait for the same producers.
            lag = timedelta(seconds=max(lagging.values(), default=0))
            self.row["due_at"] = due_at and due_at + lag
        return self._span(window, finding_status(verdict.results))

    def _is_newest(self, window: WindowId) -> bool:
        """Neither a revision, nor a window that was missed and comes after later ones."""
        return not window.revision and (
            self.row["last_until"] is None or window.end > self.row["last_until"]
        )

    def _follow(self, policy: Policy | None, verdict: Verdict) -> None:
        stored = map(Track.model_validate, self.row["tracks"] or [])
        before = {(track.segment, track.check): track for track in stored}
        judged = JudgedWindow(
            verdict.window,
            verdict.sequence,
            verdict.results,
            policy,
            self._is_newest(verdict.window),
        )
        after = self.reducer.take_window(before, judged)
        if after != before:
            self.row["tracks"] = [track.model_dump(mode="json") for track in after.values()]

    def _span(self, window: WindowId, status: str) -> dict[str, Any]:
        since, row = window.start, self.row
        if self._is_newest(window):
            if (row["last_until"], row["last_status"]) == (window.start, status):
                since = row["last_since"]
            row |= {"last_status": status, "last_since": since, "last_until": window.end}
        elif window.revision and window.end == row["last_until"] and status != row["last_status"]:
            row |= {
                "last_status": status,
                "last_since": window.end,
            }  # the next window starts a span of its own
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


def lock_monitors(
    connection: Connection, archive: Archive, now: datetime, names: Iterable[str]
) -> dict[str, LockedMonitor]:
    """Work on one monitor is done in turn, whichever process does it. Locks are taken in order of name."""
    wanted = {"names": sorted(set(names))}
    rows = connection.execute(_LOCK, wanted).mappings().all()
    if unknown := sorted(set(wanted["names"]) - {row["name"] for row in rows}):
        connection.execute(
            insert(connection, monitors).on_conflict_do_nothing(),
            [{"name": name} for name in unknown],
        )
        rows = connection.execute(_LOCK, wanted).mappings().all()
    return {row["name"]: LockedMonitor(connection, archive, now, dict(row)) for row in rows}


def save_monitors(connection: Connection, locked: Iterable[LockedMonitor]) -> None:
    if rows := [monitor.row | {"key": monitor.name} for monitor in locked if monitor.changed]:
        connection.execute(_SAVE, rows)


def _next_due(possible_rules: list[WindowPolicy], after: datetime) -> datetime | None:
    """When the window that follows `after` is overdue, under any of these rules. History is never due."""
    if possible_rules[-1].clock == "event":
        return None
    start = to_instant(after)
    return to_datetime(
        max(window_end(start, r.length) + r.grace + r.overdue_after for r in possible_rules)
    )
