"""Signed records become rows, a batch at a time. Each may come any number of times, and counts once."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection, bindparam, select, update

from driftseal.cases.case import EVIDENCE, POLICY
from driftseal.checks.result import control_status, finding_status
from driftseal.findings.intake.monitor import LockedMonitor, lock_monitors, save_monitors
from driftseal.infra.database.connection import insert, upsert
from driftseal.infra.database.queries import lagging_producers
from driftseal.infra.database.tables import (
    accounts,
    monitors,
    refusals,
    results,
    spans,
    verdicts,
    windows,
)
from driftseal.infra.evidence import Archive, Signed
from driftseal.infra.evidence.documents import Account, Manifest, PublishedPolicy, Tally, Verdict

KINDS = PublishedPolicy, Manifest, Verdict, Tally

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
    monitor: str  # only a claim
    reason: str


class Intake:
    def __init__(self, connection: Connection, archive: Archive, now: datetime) -> None:
        self._connection, self._archive, self._now = connection, archive, now

    def take(self, records: Sequence[Signed[Any]]) -> None:
        policies, manifests, judged, tallies = (
            [r for r in records if isinstance(r.document, kind)] for kind in KINDS
        )
        unwatched = self._tally(tallies)
        names = [*unwatched, *(signed.document.policy.monitor for signed in policies)]
        names += [signed.document.window.monitor for signed in (*manifests, *judged)]
        if not names:
            return
        locked = lock_monitors(self._connection, self._archive, self._now, names)
        for signed in policies:
            locked[signed.document.policy.monitor].adopt(signed)
        for name, count in unwatched.items():
            if not locked[name].row["policy"]:
                locked[name].reducer.report_gap(
                    POLICY, f"{count:,} responses came, but no policy is published to check them"
                )
        if manifests:
            rows = [
                self._window(locked[signed.document.window.monitor], signed) for signed in manifests
            ]
            self._connection.execute(
                insert(self._connection, windows).on_conflict_do_nothing(), rows
            )
        if judged:
            self._judge(locked, judged)
        if places := {
            _key(signed) for signed in (*manifests, *judged)
        }:  # either of the two may come first
            self._connection.execute(
                _NO_LONGER_DUE, [{"name": name, "number": number} for name, number in places]
            )
        save_monitors(self._connection, locked.values())

    def refuse(self, refusal: RefusedRecord) -> None:
        """A claim can name no new monitor."""
        connection = self._connection
        name = connection.scalar(select(monitors.c.name).filter_by(name=refusal.monitor)) or ""
        monitor = lock_monitors(connection, self._archive, self._now, [name])[name]
        statement = (
            insert(connection, refusals).on_conflict_do_nothing().returning(refusals.c.topic)
        )
        if connection.scalar(statement, vars(refusal) | {"monitor": name}):
            place = f"{refusal.topic}, partition {refusal.partition}, offset {refusal.log_offset}"
            monitor.reducer.report_gap(EVIDENCE, f"ERROR at {place}: {refusal.reason}", "high")

    def _tally(self, tallies: Sequence[Signed[Tally]]) -> dict[str, int]:
        """Returns the monitors whose traffic has no policy, each with its count."""
        newest: dict[tuple[str, int], tuple[int, Account]] = {}
        for tally in sorted(
            (signed.document for signed in tallies), key=lambda tally: tally.offset
        ):
            newest |= {
                (name, tally.partition): (tally.offset, account)
                for name, account in tally.accounts.items()
            }
        if not newest:
            return {}
        rows = [
            {"monitor": name, "partition": partition, "log_offset": offset}
            | account.model_dump(include={"open", "last_rejected_offsets", "timed_out", "lagging"})
            | account.counts.model_dump()
            for (name, partition), (offset, account) in sorted(newest.items())
        ]
        newer = insert(self._connection, accounts).excluded.log_offset > accounts.c.log_offset
        self._connection.execute(upsert(self._connection, accounts, newer), rows)
        return {
            name: count
            for (name, _), (_, account) in newest.items()
            if not account.policy and (count := account.counts.rejected.get("no_policy"))
        }

    def _window(self, monitor: LockedMonitor, signed: Signed[Manifest]) -> dict[str, Any]:
        manifest, policy = signed.document, monitor.policy(signed.document.policy)
        patience = timedelta(
            microseconds=policy.window.overdue_after if policy and policy.window else 0
        )
        row = (
            _place(manifest)
            | manifest.counts.model_dump()
            | {"digest": signed.digest, "signed": signed.data}
        )
        row["lost_at_least"] = manifest.attestation.lost_at_least
        row["lost_at_most"] = manifest.counts.lost if manifest.attestation.bounds_loss else None
        return row | {
            "completeness": manifest.attestation.completeness,
            "due_at": self._now + patience,
        }

    def _judge(self, locked: dict[str, LockedMonitor], judged: Sequence[Signed[Verdict]]) -> None:
        connection, firsts = self._connection, {_key(signed): signed for signed in reversed(judged)}
        statement = (
            insert(connection, verdicts).on_conflict_do_nothing().returning(*verdicts.primary_key)
        )
        added = connection.execute(statement, [_verdict_row(signed) for signed in firsts.values()])
        if not (fresh := [firsts[key].document for key in sorted(map(tuple, added))]):
            return
        connection.execute(
            results.insert(), [row for verdict in fresh for row in _result_rows(verdict)]
        )
        lagging = lagging_producers(connection, list(locked))
        runs = (locked[v.window.monitor].judge(v, lagging.get(v.window.monitor, {})) for v in fresh)
        longest = {(run["monitor"], run["since"], run["revision"]): run for run in runs}
        connection.execute(upsert(connection, spans), list(longest.values()))


def _key(signed: Signed[Manifest] | Signed[Verdict]) -> tuple[str, int]:
    return signed.document.window.monitor, signed.document.sequence


def _place(document: Manifest | Verdict) -> dict[str, Any]:
    window = document.window
    span = {"window_start": window.start, "window_end": window.end, "revision": window.revision}
    return {"monitor": window.monitor, "sequence": document.sequence, **span}


def _verdict_row(signed: Signed[Verdict]) -> dict[str, Any]:
    verdict = signed.document
    row = _place(verdict) | {
        "digest": signed.digest,
        "manifest": verdict.manifest,
        "signed": signed.data,
    }
    return row | {
        "control_status": control_status(verdict.results),
        "finding_status": finding_status(verdict.results),
    }


def _result_rows(verdict: Verdict) -> list[dict[str, Any]]:
    place = _place(verdict)
    return [
        place
        | {"segment": result.segment, "check_name": result.check}
        | {"control_status": result.control_status, "finding_status": finding_status([result])}
        | {"effect": result.effect, "features": result.finding_features, "reason": result.reason}
        for result in verdict.results
    ]
