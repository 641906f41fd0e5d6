"""Turns signed records into rows, a batch at a time. A record that comes again counts once."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection, bindparam, select, update

from driftseal.cases.case import EVIDENCE, POLICY
from driftseal.checks.result import Result, finding_status
from driftseal.findings.intake.monitor import LockedMonitor, lock_monitors, save_monitors
from driftseal.findings.trends.recording import record_trends
from driftseal.infra.database.connection import insert, upsert
from driftseal.infra.database.queries import lagging_producers
from driftseal.infra.database.sealed import Sealed, signed_columns
from driftseal.infra.database.summaries import adopt_summary, folded_sequences
from driftseal.infra.database.tables import (
    accounts,
    monitors,
    refusals,
    spans,
    verdicts,
    windows,
)
from driftseal.infra.evidence import Archive, Signed
from driftseal.infra.evidence.documents import (
    Account,
    Manifest,
    PublishedPolicy,
    Summary,
    Tally,
    Verdict,
)
from driftseal.infra.evidence.signing import D

KINDS = PublishedPolicy, Manifest, Verdict, Tally  # on the topics

_OF_WINDOW = windows.c.monitor == bindparam("name"), windows.c.sequence == bindparam("number")
_HAS_VERDICT = (
    select(verdicts.c.digest)
    .filter_by(monitor=windows.c.monitor, sequence=windows.c.sequence)
    .exists()
)
_NO_LONGER_DUE = update(windows).where(*_OF_WINDOW, _HAS_VERDICT).values(due_at=None)


@dataclass(frozen=True)
class RefusedRecord:
    """A record that failed verification, or cannot be stored."""

    topic: str
    partition: int
    log_offset: int
    monitor: str  # from the record's key, which nobody signed
    reason: str


class Intake:
    """Stores records within the caller's transaction."""

    def __init__(self, connection: Connection, archive: Archive, now: datetime) -> None:
        self._connection = connection
        self._archive = archive
        self._now = now

    def take(self, records: Sequence[Signed[Any]]) -> None:
        """Stores verified summaries and records of `KINDS`, and updates their monitors' cases."""
        policies = _of_kind(records, PublishedPolicy)
        manifests = _of_kind(records, Manifest)
        judged = _of_kind(records, Verdict)
        summaries = _of_kind(records, Summary)
        window_keys = {_key(signed) for signed in manifests} | {_key(signed) for signed in judged}
        without_policy = self._store_tallies(_of_kind(records, Tally))

        names = set(without_policy)
        names.update(_monitor_of(signed) for signed in policies)
        names.update(name for name, _ in window_keys)
        names.update(signed.document.monitor for signed in summaries)
        if not names:
            return
        locked = lock_monitors(self._connection, self._archive, self._now, names)
        for signed in policies:
            locked[_monitor_of(signed)].adopt(signed)
        for name, count in without_policy.items():
            if not locked[name].row["policy"]:
                reason = f"{count:,} responses came, but no policy is published to check them"
                locked[name].reducer.report_gap(POLICY, reason)
        for summary in summaries:
            adopt_summary(self._connection, summary)
        # A topic that is read again may still hold windows that retention has deleted.
        folded = folded_sequences(self._connection, names) if window_keys else {}
        manifests = _not_among(folded, manifests)
        judged = _not_among(folded, judged)
        if manifests:
            self._store_manifests(locked, manifests)
        if judged:
            self._store_verdicts(locked, judged)
        if window_keys:  # a verdict may come before its manifest, so both can end the wait
            parameters = [{"name": name, "number": number} for name, number in window_keys]
            self._connection.execute(_NO_LONGER_DUE, parameters)
        save_monitors(self._connection, locked.values())

    def refuse(self, refusal: RefusedRecord) -> None:
        """Notes the record and opens a case: on the monitor that it names, if that exists."""
        connection = self._connection
        name = connection.scalar(select(monitors.c.name).filter_by(name=refusal.monitor)) or ""
        monitor = lock_monitors(connection, self._archive, self._now, [name])[name]
        adding = insert(connection, refusals).on_conflict_do_nothing().returning(refusals.c.topic)
        is_new = connection.scalar(adding, vars(refusal) | {"monitor": name})
        if is_new:
            place = f"{refusal.topic}, partition {refusal.partition}, offset {refusal.log_offset}"
            monitor.reducer.report_gap(EVIDENCE, f"ERROR at {place}: {refusal.reason}", "high")

    def _store_tallies(self, tallies: Sequence[Signed[Tally]]) -> dict[str, int]:
        """Returns, for each monitor without a policy, how many responses were rejected for that."""
        newest: dict[tuple[str, int], tuple[int, Account]] = {}
        documents = [signed.document for signed in tallies]
        for tally in sorted(documents, key=lambda tally: tally.offset):
            for name, account in tally.accounts.items():
                newest[name, tally.partition] = (tally.offset, account)
        if not newest:
            return {}

        rows = []
        without_policy = {}
        for (name, partition), (offset, account) in sorted(newest.items()):
            rows.append(_account_row(name, partition, offset, account))
            rejected = account.counts.rejected.get("no_policy")
            if rejected and not account.policy:
                without_policy[name] = rejected
        is_newer = insert(self._connection, accounts).excluded.log_offset > accounts.c.log_offset
        self._connection.execute(upsert(self._connection, accounts, is_newer), rows)
        return without_policy

    def _store_manifests(
        self, locked: dict[str, LockedMonitor], manifests: Sequence[Signed[Manifest]]
    ) -> None:
        rows = []
        for signed in manifests:
            policy = locked[signed.document.window.monitor].policy(signed.document.policy)
            due_at = self._now
            if policy and policy.window:
                due_at += timedelta(microseconds=policy.window.overdue_after)
            rows.append(_window_row(signed, due_at))
        self._connection.execute(insert(self._connection, windows).on_conflict_do_nothing(), rows)

    def _store_verdicts(
        self, locked: dict[str, LockedMonitor], judged: Sequence[Signed[Verdict]]
    ) -> None:
        connection = self._connection
        new_verdicts = self._insert_verdicts(judged)
        if not new_verdicts:
            return
        measured_until = {name: monitor.row["last_until"] for name, monitor in locked.items()}
        record_trends(connection, new_verdicts, measured_until)
        lagging = lagging_producers(connection, list(locked))
        span_rows = {}
        for verdict in new_verdicts:
            name = verdict.window.monitor
            span = locked[name].take_verdict(verdict, lagging.get(name, {}))
            span_rows[name, span["since"], span["revision"]] = span  # the last is the longest
        connection.execute(upsert(connection, spans), list(span_rows.values()))

    def _insert_verdicts(self, judged: Sequence[Signed[Verdict]]) -> list[Verdict]:
        """Returns those that the database did not have, by monitor and sequence."""
        by_key = {_key(signed): signed for signed in reversed(judged)}  # the first of each wins
        rows = [_verdict_row(signed) for signed in by_key.values()]
        adding = insert(self._connection, verdicts).on_conflict_do_nothing()
        added = self._connection.execute(adding.returning(*verdicts.primary_key), rows)
        return [by_key[key].document for key in sorted(map(tuple, added))]


def _of_kind(records: Sequence[Signed[Any]], kind: type[D]) -> list[Signed[D]]:
    return [signed for signed in records if isinstance(signed.document, kind)]


def _monitor_of(signed: Signed[PublishedPolicy]) -> str:
    monitor = signed.document.policy.monitor
    if monitor is None:
        raise ValueError("a published policy must name its monitor")
    return monitor


def _key(signed: Signed[Manifest] | Signed[Verdict]) -> tuple[str, int]:
    return signed.document.window.monitor, signed.document.sequence


def _not_among(
    folded: dict[str, list[range]], records: list[Signed[Sealed]]
) -> list[Signed[Sealed]]:
    def is_folded(monitor: str, sequence: int) -> bool:
        return any(sequence in stretch for stretch in folded.get(monitor, ()))

    return [signed for signed in records if not is_folded(*_key(signed))]


def _account_row(name: str, partition: int, offset: int, account: Account) -> dict[str, Any]:
    return {
        "monitor": name,
        "partition": partition,
        "log_offset": offset,
        **account.model_dump(include={"open", "last_rejected_offsets", "timed_out", "lagging"}),
        **account.counts.model_dump(),
    }


def _window_row(signed: Signed[Manifest], due_at: datetime) -> dict[str, Any]:
    manifest = signed.document
    return {
        **signed_columns(signed),
        "lost_at_least": manifest.attestation.lost_at_least,
        "lost_at_most": manifest.counts.lost if manifest.attestation.bounds_loss else None,
        "due_at": due_at,
    }


def _verdict_row(signed: Signed[Verdict]) -> dict[str, Any]:
    verdict = signed.document
    if len({(result.segment, result.check) for result in verdict.results}) < len(verdict.results):
        raise ValueError("a verdict must not repeat a result")
    return {
        **signed_columns(signed),
        # An evaluator that finds the stored verdict unusable can say so only on the log.
        "signed": None if verdict.has_every_check else signed.data,
        "results": list(map(_packed, verdict.results)),
    }


def _packed(result: Result) -> list[Any]:
    """In the order in which `tables.results` unpacks it. A clean result leaves out the end."""
    start = [result.segment, result.check, result.effect, result.finding_features]
    end = [result.control_status, finding_status([result]), result.reason]
    return start if end == ["PASS", "NO_FINDING", None] else start + end
