"""What the accounts, results and outbox show to be set up wrongly."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from difflib import get_close_matches
from typing import Any

from sqlalchemy import Connection

from driftseal.contracts.names import WHOLE_WINDOW
from driftseal.findings.routing import outbox
from driftseal.infra.database.restores import last_restore
from driftseal.infra.database.tables import results
from driftseal.report.words import lag_in_words
from driftseal.runtime.health.diagnosis.problem import SetupProblem
from driftseal.runtime.health.newest import of_newest_window

_NOTABLE_SHARE = 0.01  # totals never fall, so a mended mistake fades as good traffic follows
_RESTORE_NOTICE = timedelta(days=7)
_MENDS = {
    "undecodable": "Write Avro as docs/producers.md describes. Confluent framing needs DRIFTSEAL_SCHEMA_REGISTRY.",
    "far_future": "Check the producer's clock, its time zone, and that event_time is in microseconds.",
    "too_late": 'Check that event_time is UTC microseconds. History needs a policy with clock = "event".',
    "duplicate": "Give each response an id of its own.",
    "lost": "Read the producers' logs for dropped responses, and close each producer before its process ends.",
    "reused_id": "Give each response an id of its own.",
    "refused": "The gateway's answers give the cause for each row: mend the caller.",
    "bad_id": "Give each envelope an id of 1 to 256 bytes.",
    "bad_monitor": "Name monitors with letters, digits and . _ : / - only.",
    "bad_policy": "Publish with a policy key that the assembler's trust file lists.",
    "too_many_producers": "Make one producer for each process, not one for each request.",
}
_COVERAGE_MEND = "Mend what is lost or rejected, or change the policy's coverage section."
_MEASURING_MEND = (
    "Send the policy's columns under their own names, and choose a window long enough to fill."
)
_OTHERWISE = "See the limits in docs/guarantees.md."


def traffic_problems(
    connection: Connection, monitors: list[dict[str, Any]]
) -> Iterator[SetupProblem]:
    published = [row["monitor"] for row in monitors if row["policy_version"]]
    for row in monitors:
        yield from _account_problems(row, published)
    for name, check, reason in of_newest_window(
        connection, results, "check_name", "reason", segment=WHOLE_WINDOW, finding_status="UNKNOWN"
    ):
        mend = _COVERAGE_MEND if check == "coverage" else _MEASURING_MEND
        yield SetupProblem(
            "unmeasured", f"{name}: the newest window has no {check} verdict: {reason}.", mend
        )
    restored_at = last_restore(connection)
    if restored_at and datetime.now(UTC) - restored_at < _RESTORE_NOTICE:
        problem = (
            f"The database was found restored or empty at {restored_at:%Y-%m-%d %H:%M} UTC, and is refilled from "
            "the store. Triage and revocations since its backup are lost."
        )
        yield SetupProblem(
            "restored",
            problem,
            "Run `driftseal token list`, and revoke again what was revoked since.",
        )
    for health in outbox.health(connection):
        if health.failing:
            problem = (
                f"{health.waiting:,} events wait for the destination {health.name}: {health.error}."
            )
            yield SetupProblem(
                "delivery",
                problem,
                "Correct its address or secret in the routes file. They are then sent.",
            )


def _account_problems(row: dict[str, Any], published: list[str]) -> Iterator[SetupProblem]:
    name = row["monitor"] or "(no monitor)"
    faults = {key: row[key] for key in ("too_late", "duplicate", "lost")} | row["rejected"]
    if faults.pop("no_policy", 0) and not row["policy_version"]:
        alike = "".join(
            f", or send to {other}" for other in get_close_matches(name, published[:200], 1, 0.8)
        )
        yield SetupProblem(
            "no_policy",
            f"{name} has traffic and no policy.",
            f"Run `driftseal policy publish`{alike}.",
        )
    if row["policy_version"] and not row["received"]:
        mend = "Send to that name, with the DRIFTSEAL_KAFKA or DRIFTSEAL_HOME of the services."
        yield SetupProblem("no_traffic", f"{name} has a policy and no traffic yet.", mend)
    for fault, count in faults.items():
        if count > _NOTABLE_SHARE * row["received"]:
            problem = f"{name}: {count:,} envelopes are counted as {fault}, beside {row['stored']:,} stored."
            yield SetupProblem(fault, problem, _MENDS.get(fault, _OTHERWISE))
    if row["lagging"]:
        mend = "Set that host's clock, or send its rows sooner. Until then results come that much later."
        yield SetupProblem("lagging", f"{name}: {lag_in_words(row['lagging'])}.", mend)
    if row["bad_signatures"]:
        mend = "Give every service the same trust file. If they have it, run `driftseal verify`."
        yield SetupProblem(
            "signature", f"{name}: {row['bad_signatures']:,} records failed verification.", mend
        )
