"""Signed records become rows. Each may come any number of times, and counts once."""

from datetime import datetime, timedelta

from sqlalchemy import Connection, exists, select, update

from driftseal.cases import Track, follow
from driftseal.contracts.documents import Manifest, PublishedPolicy, Tally, Verdict, WindowId
from driftseal.contracts.errors import BadEvidence
from driftseal.contracts.names import WHOLE_WINDOW
from driftseal.contracts.policy import Policy
from driftseal.contracts.results import control_status, finding_status
from driftseal.evidence import Archive, Signed
from driftseal.findings.casework import lock_monitor, save_tracks, tracks_of
from driftseal.findings.overdue import next_result_due
from driftseal.findings.storage.database import insert
from driftseal.findings.storage.tables import accounts, monitors, refusals, results, verdicts, windows

EVIDENCE = "evidence"  # the check name of a case about a bad signature


class Intake:
    def __init__(self, connection: Connection, archive: Archive, now: datetime) -> None:
        self._connection, self._archive, self._now = connection, archive, now

    def policy(self, signed: Signed[PublishedPolicy]) -> None:
        policy = signed.document.policy
        name, rules = policy.require_publishable()
        monitor = lock_monitor(self._connection, name)
        if policy.version > (monitor.policy_version or 0):
            due_at = monitor.due_at or next_result_due([rules], signed.document.issued_at)
            values = {"policy": signed.digest, "policy_version": policy.version, "due_at": due_at}
            self._connection.execute(update(monitors).where(monitors.c.name == name), values)

    def tally(self, signed: Signed[Tally]) -> None:
        tally = signed.document
        rows = [
            {"monitor": name, "partition": tally.partition, "log_offset": tally.offset}
            | account.model_dump(include={"open", "last_rejected_offsets"})
            | account.counts.model_dump()
            for name, account in tally.accounts.items()
        ]
        statement = insert(self._connection, accounts)
        newer = statement.excluded.log_offset > accounts.c.log_offset
        self._connection.execute(
            statement.on_conflict_do_update(
                index_elements=accounts.primary_key, set_=dict(statement.excluded), where=newer
            ),
            rows,
        )

    def manifest(self, signed: Signed[Manifest]) -> None:
        manifest, name = signed.document, signed.document.window.monitor
        lock_monitor(self._connection, name)
        judged = exists().where(verdicts.c.monitor == name, verdicts.c.sequence == manifest.sequence)
        policy = self._policy(name, manifest.policy)
        patience = timedelta(microseconds=policy.window.overdue_after if policy and policy.window else 0)
        row = _place(manifest.window, manifest.sequence) | manifest.counts.model_dump()
        row |= {"digest": signed.digest, "completeness": manifest.attestation.completeness, "signed": signed.data}
        row["due_at"] = None if self._connection.scalar(select(judged)) else self._now + patience
        self._connection.execute(insert(self._connection, windows).on_conflict_do_nothing(), row)

    def verdict(self, signed: Signed[Verdict]) -> None:
        verdict, window, connection = signed.document, signed.document.window, self._connection
        monitor, place = lock_monitor(connection, window.monitor), _place(window, verdict.sequence)
        row = place | {"digest": signed.digest, "manifest": verdict.manifest, "signed": signed.data}
        row |= {"control_status": control_status(verdict.results), "finding_status": finding_status(verdict.results)}
        if not connection.scalar(
            insert(connection, verdicts).on_conflict_do_nothing().returning(verdicts.c.digest), row
        ):
            return
        rows = [
            place
            | {"segment": result["segment"], "check_name": result["check"]}
            | {"control_status": result["control_status"], "finding_status": finding_status([result])}
            | {"detail": {key: value for key, value in result.items() if key != "charts"}}
            for result in verdict.results
        ]
        connection.execute(results.insert(), rows)
        connection.execute(
            update(windows).filter_by(monitor=window.monitor, sequence=verdict.sequence), {"due_at": None}
        )

        policy = self._policy(window.monitor, verdict.policy)
        save_tracks(connection, monitor, follow(policy, tracks_of(monitor), window, verdict.results), self._now)
        # The next window may be under this policy or a newer one.
        policies = [policy, self._policy(window.monitor, monitor.policy or verdict.policy)]
        if (rules := [each.window for each in policies if each and each.window]) and not window.revision:
            due_at = next_result_due(rules, max(window.end, self._now) if rules[0].clock == "event" else window.end)
            connection.execute(update(monitors).where(monitors.c.name == window.monitor), {"due_at": due_at})

    def refusal(self, topic: str, partition: int, offset: int, claimed_monitor: str, reason: str) -> None:
        """A record that failed verification. Its key is only a claim, so it can name no new monitor."""
        connection = self._connection
        name = connection.scalar(select(monitors.c.name).where(monitors.c.name == claimed_monitor)) or ""
        monitor = lock_monitor(connection, name)
        row = {"topic": topic, "partition": partition, "log_offset": offset, "monitor": name, "reason": reason}
        if connection.scalar(insert(connection, refusals).on_conflict_do_nothing().returning(refusals.c.topic), row):
            key = WHOLE_WINDOW, EVIDENCE
            track = tracks_of(monitor).get(key) or Track(segment=WHOLE_WINDOW, check=EVIDENCE, since=self._now)
            reason = f"ERROR at {topic}, partition {partition}, offset {offset}: {reason}"
            news = {"condition": "unmeasured", "until": self._now, "windows": track.windows + 1, "reason": reason}
            save_tracks(connection, monitor, {key: track.model_copy(update=news)}, self._now)

    def _policy(self, monitor: str, digest: str) -> Policy | None:
        try:
            return self._archive.policy(monitor, digest).document.policy
        except BadEvidence:  # the evaluator reports it, as an ERROR result
            return None


def _place(window: WindowId, sequence: int) -> dict[str, object]:
    span = {"window_start": window.start, "window_end": window.end, "revision": window.revision}
    return {"monitor": window.monitor, "sequence": sequence, **span}
