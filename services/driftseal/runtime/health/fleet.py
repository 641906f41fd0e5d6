"""The monitors' metrics. No label holds a name that a sender chose, a feature or a segment."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import Connection, func, select

from driftseal.cases.case import OVERDUE
from driftseal.contracts.errors import DriftsealError
from driftseal.contracts.names import WHOLE_WINDOW
from driftseal.findings.routing import outbox
from driftseal.findings.triage.queue import OPEN
from driftseal.infra.access.scope import EVERY_MONITOR
from driftseal.infra.database import Database
from driftseal.infra.database.tables import accounts, cases, monitors, refusals, results, windows
from driftseal.runtime.health.newest import of_newest_window

log = logging.getLogger(__name__)

_OTHERS = "(other)"
_OUTCOMES = ("stored", "duplicate", "too_late")
_FAMILIES: dict[str, tuple[Any, str, str]] = {
    "received": (CounterMetricFamily, "monitor", "Envelopes that the assembler has read."),
    "settled": (CounterMetricFamily, "monitor outcome", "Envelopes stored, repeated or too late."),
    "rejected": (CounterMetricFamily, "monitor reason", "Envelopes rejected."),
    "lost": (GaugeMetricFamily, "monitor", "Envelopes that were numbered and have not come."),
    "coverage_ratio": (
        GaugeMetricFamily,
        "monitor",
        "The share of the newest window's rows that were stored.",
    ),
    "window_end_timestamp_seconds": (
        GaugeMetricFamily,
        "monitor",
        "When the newest judged window ended.",
    ),
    "verdict": (
        GaugeMetricFamily,
        "monitor check status",
        "1 for each check's status on the newest window.",
    ),
    "drift_score": (
        GaugeMetricFamily,
        "monitor check",
        "Each check's largest effect size on the newest window.",
    ),
    "monitors": (
        GaugeMetricFamily,
        "status",
        "All monitors with a policy, by their newest verdict.",
    ),
    "overdue_monitors": (GaugeMetricFamily, "", "Monitors whose next result is overdue."),
    "open_cases": (
        GaugeMetricFamily,
        "condition severity",
        "Cases that are neither resolved nor recovered.",
    ),
    "bad_signatures": (CounterMetricFamily, "", "Records that failed verification."),
    "deliveries": (CounterMetricFamily, "destination", "Events that a destination took."),
    "delivery_failures": (CounterMetricFamily, "destination", "Attempts to deliver that failed."),
    "delivery_wait_seconds": (
        GaugeMetricFamily,
        "destination",
        "How long the oldest undelivered event has waited.",
    ),
}

Sample = tuple[str, tuple[str, ...], float]


class Fleet(Collector):
    def __init__(self, database: Database, most_monitors: int) -> None:
        self._database, self._most_monitors = database, most_monitors

    def collect(self) -> Iterator[Metric]:
        sums: Mapping[str, Counter[Any]] = defaultdict(Counter)
        try:
            with self._database.reading() as connection:
                for family, labels, value in list(self._samples(connection)):
                    sums[family][labels] += value  # type: ignore[assignment]
        except DriftsealError as error:
            log.warning("the monitors' metrics are unknown: %s", error)
        yield GaugeMetricFamily(
            "driftseal_database_up", "Whether the database answered.", bool(sums)
        )
        for name, values in sums.items():
            kind, label_names, about = _FAMILIES[name]
            metric = kind(f"driftseal_{name}", about, labels=label_names.split())
            for labels, value in values.items():
                metric.add_metric(labels, value)
            yield metric

    def _samples(self, connection: Connection) -> Iterator[Sample]:
        published = select(monitors.c.name, monitors.c.last_status).where(
            monitors.c.policy.is_not(None)
        )
        statuses = connection.execute(published.order_by(monitors.c.name)).all()
        yield from (("monitors", (status or "PENDING",), 1) for _, status in statuses)
        named = {name for name, _ in statuses[: self._most_monitors]}
        yield from _accounts(connection, named)
        yield from _newest_windows(connection, named)
        yield from _casework(connection, datetime.now(UTC))


def _accounts(connection: Connection, named: set[str]) -> Iterator[Sample]:
    for account in connection.execute(select(accounts)).mappings():
        name = account["monitor"] if account["monitor"] in named else _OTHERS
        yield from ((family, (name,), account[family]) for family in ("received", "lost"))
        yield from (("settled", (name, outcome), account[outcome]) for outcome in _OUTCOMES)
        yield from (
            ("rejected", (name, reason), count) for reason, count in account["rejected"].items()
        )


def _newest_windows(connection: Connection, named: set[str]) -> Iterator[Sample]:
    counts = of_newest_window(
        connection, windows, "window_end", "stored", "lost", "too_late", "rejected"
    )
    for name, end, stored, lost, too_late, rejected in counts:
        if name in named:
            yield "window_end_timestamp_seconds", (name,), end.timestamp()
            if expected := stored + lost + too_late + sum(rejected.values()):
                yield "coverage_ratio", (name,), stored / expected
    judged = of_newest_window(
        connection, results, "check_name", "finding_status", "effect", segment=WHOLE_WINDOW
    )
    for name, check, status, effect in judged:
        if name in named:
            yield "verdict", (name, check, status), 1
            if effect is not None:
                yield "drift_score", (name, check), effect


def _casework(connection: Connection, now: datetime) -> Iterator[Sample]:
    kind = cases.c.check_name, cases.c.condition, cases.c.severity
    counted = select(*kind, func.count()).where(*OPEN.clauses(EVERY_MONITOR)).group_by(*kind)
    yield "overdue_monitors", (), 0
    for check, condition, severity, count in connection.execute(counted):
        yield "open_cases", (condition, severity), count
        if check == OVERDUE:
            yield "overdue_monitors", (), count
    yield "bad_signatures", (), connection.scalar(select(func.count()).select_from(refusals)) or 0
    for health in outbox.health(connection):
        yield "deliveries", (health.name,), health.delivered
        yield "delivery_failures", (health.name,), health.failures
        yield (
            "delivery_wait_seconds",
            (health.name,),
            (now - (health.waiting_since or now)).total_seconds(),
        )
