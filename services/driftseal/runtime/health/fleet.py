"""The monitors' metrics. No label holds a segment, or a name that a sender chose."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple, Self

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import Connection, func, select

from driftseal.cases.case import OVERDUE
from driftseal.checks.approval import is_model_feature
from driftseal.checks.behaviour.result import TOOL
from driftseal.contracts.errors import DriftsealError
from driftseal.contracts.names import WHOLE_WINDOW
from driftseal.contracts.settings import Settings
from driftseal.findings.routing import outbox
from driftseal.findings.triage.queue import OPEN
from driftseal.infra.access.scope import EVERY_MONITOR
from driftseal.infra.database import Database
from driftseal.infra.database.tables import accounts, cases, monitors, refusals, results, windows
from driftseal.rows.layout import MODEL_REVISION
from driftseal.runtime.health.feature_effects import drifting_features
from driftseal.runtime.health.newest import of_newest_window
from driftseal.runtime.health.settings import HealthSettings

log = logging.getLogger(__name__)

Labels = tuple[str, ...]
Sample = tuple[str, Labels, float]  # the family's name, its labels' values, and the value


class _Family(NamedTuple):
    kind: type[CounterMetricFamily | GaugeMetricFamily]
    description: str
    labels: Labels


def _counter(description: str, *labels: str) -> _Family:
    return _Family(CounterMetricFamily, description, labels)


def _gauge(description: str, *labels: str) -> _Family:
    return _Family(GaugeMetricFamily, description, labels)


_FAMILIES = {
    "received": _counter("Envelopes that the assembler has read.", "monitor"),
    "settled": _counter("Envelopes stored, repeated or too late.", "monitor", "outcome"),
    "rejected": _counter("Envelopes rejected.", "monitor", "reason"),
    "lost": _gauge("Envelopes that were numbered and have not come.", "monitor"),
    "coverage_ratio": _gauge("The share of the newest window's rows that were stored.", "monitor"),
    "window_end_timestamp_seconds": _gauge("When the newest judged window ended.", "monitor"),
    "verdict": _gauge(
        "1 for each check's status on the newest window.", "monitor", "check", "status"
    ),
    "drift_score": _gauge(
        "Each check's largest effect size on the newest window.", "monitor", "check"
    ),
    "drifting_features": _gauge("Features that drift or broke in the newest window.", "monitor"),
    "feature_effect": _gauge(
        "The effect of each of the largest of those.", "monitor", "check", "feature"
    ),
    "monitors": _gauge("All monitors with a policy, by their stage or newest verdict.", "status"),
    "overdue_monitors": _gauge("Monitors whose next result is overdue."),
    "open_cases": _gauge("Cases that are neither resolved nor recovered.", "condition", "severity"),
    "bad_signatures": _counter("Records that failed verification."),
    "deliveries": _counter("Events that a destination took.", "destination"),
    "delivery_failures": _counter("Attempts to deliver that failed.", "destination"),
    "delivery_wait_seconds": _gauge(
        "How long the oldest undelivered event has waited.", "destination"
    ),
}
_FEATURES_OF_A_MONITOR = 10
_OTHER_MONITORS = "(other)"
_RETIRED_MONITORS = "(retired)"


class FleetCollector(Collector):
    """Reads the database at each scrape. Only the first `most_monitors`, by name, get a label."""

    def __init__(self, database: Database, most_monitors: int, most_features: int) -> None:
        self._database = database
        self._most_monitors = most_monitors
        self._most_features = most_features

    @classmethod
    def open(cls, settings: Settings) -> Self:
        limits = HealthSettings.load()
        return cls(Database.open(settings), limits.metrics_monitors, limits.metrics_features)

    def collect(self) -> Iterator[Metric]:
        try:
            with self._database.reading() as connection:
                samples = list(self._samples(connection))
        except DriftsealError as error:
            log.warning("the monitors' metrics are unknown: %s", error)
            samples = []
        is_up = bool(samples)
        yield GaugeMetricFamily("driftseal_database_up", "Whether the database answered.", is_up)
        yield from _summed(samples)

    def _samples(self, connection: Connection) -> Iterator[Sample]:
        query = (
            select(monitors.c.name, monitors.c.stage, monitors.c.last_status)
            .where(monitors.c.policy.is_not(None))
            .order_by(monitors.c.name)
        )
        published = []
        retired = set()
        for name, stage, status in connection.execute(query):
            if stage == "retired":
                retired.add(name)
            else:
                published.append(name)
                yield "monitors", ((stage or status or "pending").upper(),), 1
        labelled = set(published[: self._most_monitors])
        yield from _accounts(connection, labelled, retired)
        yield from _newest_coverage(connection, labelled)
        yield from _newest_results(connection, labelled)
        yield from _feature_effects(connection, labelled, self._most_features)
        yield from _open_cases(connection)
        yield from _deliveries(connection, datetime.now(UTC))
        bad_signatures = connection.scalar(select(func.count()).select_from(refusals))
        yield "bad_signatures", (), bad_signatures or 0


def _summed(samples: list[Sample]) -> Iterator[Metric]:
    """Samples with the same name and labels add up."""
    sums: dict[str, dict[Labels, float]] = defaultdict(lambda: defaultdict(float))
    for name, labels, value in samples:
        sums[name][labels] += value
    for name, values in sums.items():
        family = _FAMILIES[name]
        metric = family.kind(f"driftseal_{name}", family.description, labels=family.labels)
        for labels, value in values.items():
            metric.add_metric(labels, value)
        yield metric


def _accounts(connection: Connection, labelled: set[str], retired: set[str]) -> Iterator[Sample]:
    for account in connection.execute(select(accounts)).mappings():
        if account["monitor"] in retired:
            yield "rejected", (_RETIRED_MONITORS, "retired"), account["rejected"].get("retired", 0)
            continue
        name = account["monitor"] if account["monitor"] in labelled else _OTHER_MONITORS
        yield "received", (name,), account["received"]
        yield "lost", (name,), account["lost"]
        for outcome in ("stored", "duplicate", "too_late"):
            yield "settled", (name, outcome), account[outcome]
        for reason, count in account["rejected"].items():
            yield "rejected", (name, reason), count


def _newest_coverage(connection: Connection, labelled: set[str]) -> Iterator[Sample]:
    columns = ("window_end", "stored", "lost", "too_late", "rejected")
    for window in of_newest_window(connection, windows, *columns):
        if window.monitor not in labelled:
            continue
        yield "window_end_timestamp_seconds", (window.monitor,), window.window_end.timestamp()
        expected = window.stored + window.lost + window.too_late + sum(window.rejected.values())
        if expected:
            yield "coverage_ratio", (window.monitor,), window.stored / expected


def _newest_results(connection: Connection, labelled: set[str]) -> Iterator[Sample]:
    columns = ("check_name", "finding_status", "effect")
    newest = of_newest_window(connection, results, *columns, segment=WHOLE_WINDOW)
    for name, check, status, effect in newest:
        if name not in labelled:
            continue
        yield "verdict", (name, check, status), 1
        if effect is not None:
            yield "drift_score", (name, check), effect


def _feature_effects(connection: Connection, labelled: set[str], most: int) -> Iterator[Sample]:
    """Where there is no room for all, every monitor's largest comes before any monitor's second."""
    ranked = []
    for name, features in drifting_features(connection, labelled).items():
        yield "drifting_features", (name,), len(features)
        declared = [each for each in features if not _is_named_by_a_sender(each.feature)]
        for rank, each in enumerate(declared[:_FEATURES_OF_A_MONITOR]):
            ranked.append((rank, -each.effect, name, each))
    for _, _, name, each in sorted(ranked)[:most]:
        yield "feature_effect", (name, each.check, each.feature), each.effect


def _is_named_by_a_sender(feature: str) -> bool:
    return is_model_feature(feature) or feature.startswith((f"{MODEL_REVISION}=", TOOL))


def _open_cases(connection: Connection) -> Iterator[Sample]:
    groups = (cases.c.check_name, cases.c.condition, cases.c.severity)
    query = select(*groups, func.count()).where(*OPEN.clauses(EVERY_MONITOR)).group_by(*groups)
    yield "overdue_monitors", (), 0
    for check, condition, severity, count in connection.execute(query):
        yield "open_cases", (condition, severity), count
        if check == OVERDUE:
            yield "overdue_monitors", (), count


def _deliveries(connection: Connection, now: datetime) -> Iterator[Sample]:
    for health in outbox.health(connection):
        waited = now - (health.waiting_since or now)
        yield "deliveries", (health.name,), health.delivered
        yield "delivery_failures", (health.name,), health.failures
        yield "delivery_wait_seconds", (health.name,), waited.total_seconds()
