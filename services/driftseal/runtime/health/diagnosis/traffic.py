"""What the monitors' accounts and the outbox show to be set up wrongly."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from difflib import get_close_matches
from typing import Any

from sqlalchemy import Connection, select

from driftseal.cases.case import POLICY
from driftseal.contracts import limits
from driftseal.contracts.errors import DriftsealError
from driftseal.contracts.settings import Settings
from driftseal.contracts.spelling import counted
from driftseal.findings.routing import outbox
from driftseal.infra.database.restores import last_restore
from driftseal.infra.database.tables import cases
from driftseal.infra.evidence import Archive
from driftseal.report.words import lag_in_words
from driftseal.runtime.health.diagnosis.problem import SetupProblem

NO_MONITOR = "(no monitor)"  # shown for the records that name none

_NOTABLE_SHARE = 0.01  # totals never fall, so a mended mistake fades as good traffic follows
_RESTORE_NOTICE = timedelta(days=7)
_MOST_NAMES_COMPARED = 200
_MENDS = {
    "undecodable": (
        "Write Avro as docs/producers.md describes. "
        "Confluent framing needs DRIFTSEAL_SCHEMA_REGISTRY."
    ),
    "bad_batch": (
        "Give each column of a batch record a name of its own and `count` cells, "
        "as schemas/envelope_batch.avsc describes."
    ),
    "oversized_batch": (
        f"Put fewer rows in a batch record: it may have {limits.ENVELOPE_BYTES:,} bytes, and "
        f"{limits.BATCH_UNPACKED_BYTES // 2**20} MiB once its texts are written out."
    ),
    "far_future": (
        "Check the producer's clock, its time zone, and that event_time is in microseconds."
    ),
    "too_late": (
        'Check that event_time is UTC microseconds. History needs a policy with clock = "event", '
        "and a batch job needs a schedule."
    ),
    "lost": (
        "Read the producers' logs for dropped responses, "
        "and close each producer before its process ends."
    ),
    "reused_id": "Give each response an id of its own, and use it again only for a retry.",
    "refused": "The gateway's answers give the cause for each row: mend the caller.",
    "bad_id": "Give each envelope an id of 1 to 256 bytes.",
    "bad_monitor": "Name monitors with letters, digits and . _ : / - only.",
    "bad_policy": "Publish with a policy key that the assembler's trust file lists.",
    "too_many_producers": "Make one producer for each process, not one for each request.",
}
_TOO_LATE_BY_EVENT_CLOCK = (
    "Its clock follows the newest row, so send rows oldest first, each with its time. A row "
    "without one is dated now, which moves the clock to the present. The clock never goes back, "
    "so send older history to a new monitor."
)
_OTHERWISE = "See the limits in docs/guarantees.md."


def traffic_problems(
    settings: Settings, connection: Connection, monitors: list[dict[str, Any]]
) -> Iterator[SetupProblem]:
    """`monitors` has each monitor's totals."""
    published = [totals["monitor"] for totals in monitors if totals["policy_version"]]
    for totals in monitors:
        name = totals["monitor"] or NO_MONITOR
        if totals["stage"] in ("paused", "retired"):
            yield from _stop_problems(name, totals["stage"], totals["rejected"])
        else:
            yield from _policy_problems(name, totals, published)
            yield from _envelope_problems(settings, name, totals)
    learning = {totals["monitor"] for totals in monitors if totals["stage"] == "learning"}
    yield from _learned_problems(connection, learning)
    yield from _restore_problems(connection)
    yield from _delivery_problems(connection)


def _stop_problems(name: str, stopped: str, rejected: dict[str, int]) -> Iterator[SetupProblem]:
    if rejected.get(stopped):
        yield SetupProblem(
            stopped,
            f"{name} is {stopped}, and has turned away {counted(rejected[stopped], 'response')}.",
            f"Stop sending to it, or run `driftseal resume {name}`.",
        )


def _learned_problems(connection: Connection, learning: set[str]) -> Iterator[SetupProblem]:
    proposals = select(cases.c.monitor).filter_by(check_name=POLICY, condition="unmeasured")
    for name in sorted(learning.intersection(connection.scalars(proposals))):
        problem = f"{name} has come to the end of its learning period."
        mend = f"Run `driftseal accept {name}`."
        yield SetupProblem("learned", problem, mend)


def _policy_problems(
    name: str, totals: dict[str, Any], published: list[str]
) -> Iterator[SetupProblem]:
    if totals["policy_version"] and not totals["received"]:
        mend = (
            "Send to that name, with the gateway's URL and a token from `driftseal token create`, "
            "or with the DRIFTSEAL_KAFKA or DRIFTSEAL_HOME of the services."
        )
        yield SetupProblem("no_traffic", f"{name} has a policy and no traffic yet.", mend)
    if not totals["policy_version"] and totals["rejected"].get("no_policy"):
        mend = "Run `driftseal apply` on its file."
        alike = get_close_matches(name, published[:_MOST_NAMES_COMPARED], n=1, cutoff=0.8)
        if alike:
            mend = f"Run `driftseal apply` on its file, or send to {alike[0]}."
        yield SetupProblem("no_policy", f"{name} has traffic and no policy.", mend)


def _envelope_problems(
    settings: Settings, name: str, totals: dict[str, Any]
) -> Iterator[SetupProblem]:
    # A duplicate is no fault: it is a retry, and was counted once.
    faults = {"too_late": totals["too_late"], "lost": totals["lost"], **totals["rejected"]}
    for outside_any_window in ("no_policy", "paused", "retired"):
        faults.pop(outside_any_window, None)
    for fault, count in faults.items():
        if count > _NOTABLE_SHARE * totals["received"]:
            problem = (
                f"{name}: {count:,} envelopes are counted as {fault}, "
                f"beside {totals['stored']:,} stored."
            )
            yield SetupProblem(fault, problem, _mend_of(fault, settings, name))
    if totals["lagging"]:
        yield SetupProblem(
            "lagging",
            f"{name}: {lag_in_words(totals['lagging'])}.",
            "If it was killed, windows close after the policy's producer_timeout. "
            "Otherwise set that host's clock, or send its rows sooner.",
        )
    if totals["bad_signatures"]:
        yield SetupProblem(
            "signature",
            f"{name}: {totals['bad_signatures']:,} records failed verification.",
            "Give every service the same trust file. If they have it, run `driftseal verify`.",
        )


def _mend_of(fault: str, settings: Settings, monitor: str) -> str:
    if fault == "too_late" and _has_event_clock(settings, monitor):
        return _TOO_LATE_BY_EVENT_CLOCK
    return _MENDS.get(fault, _OTHERWISE)


def _has_event_clock(settings: Settings, monitor: str) -> bool:
    try:
        rules = Archive.open(settings).newest_policy(monitor).document.policy.window
    except DriftsealError:  # a store that cannot be read is a problem of its own
        return False
    return rules is not None and rules.clock == "event"


def _restore_problems(connection: Connection) -> Iterator[SetupProblem]:
    restored_at = last_restore(connection)
    if restored_at and datetime.now(UTC) - restored_at < _RESTORE_NOTICE:
        yield SetupProblem(
            "restored",
            f"The database was found restored or empty at {restored_at:%Y-%m-%d %H:%M} UTC, and "
            "is refilled from the store. Triage and revocations since its backup are lost.",
            "Run `driftseal token list`, and revoke again what was revoked since.",
        )


def _delivery_problems(connection: Connection) -> Iterator[SetupProblem]:
    for health in outbox.health(connection):
        if not health.failing:
            continue
        yield SetupProblem(
            "delivery",
            f"{health.waiting:,} events wait for the destination {health.name}: {health.error}.",
            "Correct its address or secret in the routes file. They are then sent.",
        )
