"""A monitor's locked row, and how each record changes its tracks, due time and cases."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from sqlalchemy import Connection, bindparam, select, update

from driftseal.cases.case import OVERDUE, POLICY
from driftseal.cases.reducer import JudgedWindow, Reducer
from driftseal.cases.tracks import Track
from driftseal.checks.result import finding_status
from driftseal.contracts.cron import next_run
from driftseal.contracts.errors import BadEvidence
from driftseal.contracts.idleness import rest_allowance
from driftseal.contracts.time import (
    format_duration,
    to_datetime,
    to_instant,
    window_end,
    window_start,
)
from driftseal.contracts.window_policy import WindowPolicy
from driftseal.contracts.windows import WindowId
from driftseal.findings.triage.case_store import DatabaseCases
from driftseal.infra.database.connection import insert
from driftseal.infra.database.tables import monitors
from driftseal.infra.evidence import Archive, Signed
from driftseal.infra.evidence.documents import PublishedPolicy, Verdict
from driftseal.policy import Policy, Stop

_COLUMNS = (
    "policy",
    "policy_version",
    "due_at",
    "tracks",
    "last_status",
    "last_since",
    "last_until",
    "stage",
    "learning_since",
)
_LOCK = (
    select(monitors.c.name, *monitors.c[_COLUMNS])
    .where(monitors.c.name.in_(bindparam("names")))
    .order_by(monitors.c.name)
    .with_for_update()
)
_SAVE = update(monitors).where(monitors.c.name == bindparam("key"))


class LockedMonitor:
    """Changes gather in `row`, and `save_monitors` writes them."""

    def __init__(
        self, connection: Connection, archive: Archive, now: datetime, row: dict[str, Any]
    ) -> None:
        self._connection = connection
        self._archive = archive
        self._now = now
        self.name: str = row.pop("name")
        self.row = row
        self._as_read = dict(row)

    @cached_property
    def reducer(self) -> Reducer:
        store = DatabaseCases(self._connection, self.name)
        return Reducer(store, self.name, self.policy(), self._now)

    def policy(self, digest: str | None = None) -> Policy | None:
        """The policy with this digest, or else the newest. None if there is no verified one."""
        digest = digest or self.row["policy"]
        if digest:
            with suppress(BadEvidence):  # the evaluator reports it, as an ERROR result
                return self._archive.policy(self.name, digest).document.policy
        return None

    def adopt(self, signed: Signed[PublishedPolicy]) -> None:
        """Makes this the monitor's policy, unless it has this version or a later one."""
        policy = signed.document.policy
        if policy.version <= (self.row["policy_version"] or 0):
            return
        earlier = self.policy()
        _, rules = policy.require_publishable()
        is_rescheduled = rules.clock == "run" and earlier is not None and earlier.window != rules
        if is_rescheduled or not self.row["due_at"]:
            self.row["due_at"] = _next_due([rules], signed.document.issued_at)
        if not (earlier and earlier.learning and earlier.layout.covers(policy.layout)):
            self.row["learning_since"] = None
        self.row["policy"] = signed.digest
        self.row["policy_version"] = policy.version
        self.row["stage"] = policy.stopped or ("learning" if policy.learning else None)
        self.reducer.end_gap(POLICY, "A policy was published.")
        if policy.stopped:
            self._stop(policy.stopped)
        elif earlier and earlier.stopped:
            self.row["last_status"] = None  # what it was before the stop says nothing of now

    def take_verdict(self, verdict: Verdict, lagging: dict[str, int]) -> dict[str, Any]:
        """Returns the row of `spans` that holds the window. `lagging` is seconds by producer."""
        policy = self.policy(verdict.policy)
        stage = self.row["stage"]
        # A retirement ends every case, so one that opened after it would never end.
        if stage != "retired" and not self._was_cut_by_stop(policy, verdict.window):
            self._update_cases(policy, verdict)
            if stage != "paused" and self._is_newest(verdict.window):
                self._update_due_time(policy, verdict, lagging)
                self._follow_learning(policy, verdict)
        return self._extend_span(verdict.window, finding_status(verdict.results))

    def _was_cut_by_stop(self, judged_by: Policy | None, window: WindowId) -> bool:
        """Such a window says little, and nobody is waiting to hear of it."""
        rules = judged_by.window if judged_by else None
        if not (judged_by and rules) or rules.clock == "event":
            return False
        if rules.clock == "wall":
            end = to_instant(window.end)
            is_short = window_start(end, rules.length) != end
            return is_short and self._stopped_after(judged_by) is not None
        # A run may have any length, so only the time of a later version shows it.
        if judged_by.version >= (self.row["policy_version"] or 0):
            return False
        stopped_at = self._stopped_after(judged_by)
        return stopped_at is not None and stopped_at < window.end

    def _stopped_after(self, policy: Policy) -> datetime | None:
        """When the first later version that stops the monitor was signed."""
        versions = self._archive.policy_versions(self.name)
        for version in sorted(each for each in versions if each > policy.version):
            with suppress(BadEvidence):
                published = self._archive.policy_version(self.name, version).document
                if published.policy.stopped:
                    return published.issued_at
        return None

    def _stop(self, stopped: Stop) -> None:
        """A pause leaves the cases that people may be working on."""
        note = f"The monitor was {stopped}."
        self.row["due_at"] = None
        self.reducer.end_gap(OVERDUE, note)
        if stopped == "retired":
            self.row["tracks"] = None
            self.reducer.end_all(note)

    def _follow_learning(self, judged_by: Policy | None, verdict: Verdict) -> None:
        """Opens a case once it has enough, or it might go on learning with nobody told."""
        newest = self.policy() if self.row["stage"] == "learning" else None
        if not (newest and newest.learning and judged_by):
            return
        has_rows = any(result.rows for result in verdict.results)
        if has_rows and not self.row["learning_since"] and judged_by.layout.covers(newest.layout):
            self.row["learning_since"] = verdict.window.start
        since = self.row["learning_since"]
        if since and newest.learning.is_enough(verdict.window.end - since):
            period = format_duration(newest.learning.period)
            reason = (
                f"a baseline is ready, after {period} of learning: "
                f"run `driftseal accept {self.name}`"
            )
            self.reducer.report_gap(POLICY, reason, "low")

    def _update_due_time(
        self, policy: Policy | None, verdict: Verdict, lagging: dict[str, int]
    ) -> None:
        window = verdict.window
        # The next window may be under this window's policy or under the newest.
        window_policies = [each.window for each in (policy, self.policy()) if each and each.window]
        if not window_policies:
            return
        after = window.end
        if window_policies[0].clock == "event":  # the window may lie far in the past
            after = max(after, self._now)
        elif not any(result.rows for result in verdict.results):
            after += self._rest_allowance(window_policies[0], window)
        due_at = _next_due(window_policies, after)
        if due_at:  # the next window will wait for the same lagging producers
            due_at += timedelta(seconds=max(lagging.values(), default=0))
        self.row["due_at"] = due_at

    def _rest_allowance(self, rules: WindowPolicy, empty: WindowId) -> timedelta:
        since = self.row["last_since"] if self.row["last_status"] == "UNKNOWN" else empty.start
        end = to_instant(empty.end)
        allowance = rest_allowance(rules, end - to_instant(since), end - to_instant(empty.start))
        return timedelta(microseconds=allowance)

    def _is_newest(self, window: WindowId) -> bool:
        """Neither a revision, nor a window that was missed and comes after later ones."""
        if window.revision:
            return False
        return self.row["last_until"] is None or window.end > self.row["last_until"]

    def _update_cases(self, policy: Policy | None, verdict: Verdict) -> None:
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

    def _extend_span(self, window: WindowId, status: str) -> dict[str, Any]:
        """A span is a run of adjacent windows with one status."""
        row = self.row
        since = window.start
        revises_newest = window.revision > 0 and window.end == row["last_until"]
        if self._is_newest(window):
            if row["last_until"] == window.start and row["last_status"] == status:
                since = row["last_since"]
            row["last_status"] = status
            row["last_since"] = since
            row["last_until"] = window.end
        elif revises_newest and status != row["last_status"]:
            row["last_status"] = status
            row["last_since"] = window.end  # the next window starts a span of its own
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
    """Locks these monitors until the transaction ends, adding those that are new.

    Locks are taken in order of name, so that two processes cannot deadlock.
    """
    wanted = sorted(set(names))
    rows = connection.execute(_LOCK, {"names": wanted}).mappings().all()
    known = {row["name"] for row in rows}
    new_rows = [{"name": name} for name in wanted if name not in known]
    if new_rows:
        connection.execute(insert(connection, monitors).on_conflict_do_nothing(), new_rows)
        rows = connection.execute(_LOCK, {"names": wanted}).mappings().all()
    return {row["name"]: LockedMonitor(connection, archive, now, dict(row)) for row in rows}


def save_monitors(connection: Connection, locked: Iterable[LockedMonitor]) -> None:
    rows = [monitor.row | {"key": monitor.name} for monitor in locked if monitor.changed]
    if rows:
        connection.execute(_SAVE, rows)


def _next_due(window_policies: list[WindowPolicy], after: datetime) -> datetime | None:
    """When the result of the window that follows `after` is overdue under all of these policies.

    None if the last goes by event time, where no result is owed by the wall clock.
    """
    if window_policies[-1].clock == "event":
        return None
    start = to_instant(after)
    deadlines = [
        _next_end(each, start) + each.grace + each.overdue_after for each in window_policies
    ]
    return to_datetime(max(deadlines))


def _next_end(rules: WindowPolicy, after: int) -> int:
    """The end of the next window, or when a job's next run is expected."""
    if rules.cron:
        return next_run(rules.cron, after, rules.zone)
    if rules.clock == "run":
        return after + rules.length
    return window_end(after, rules.length)
