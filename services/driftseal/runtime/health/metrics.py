"""A process's metrics, gathered at each scrape from its supervisor, the log and the database."""

import logging
from collections.abc import Iterator, Sequence

from prometheus_client import REGISTRY, CollectorRegistry, Metric, disable_created_metrics
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from driftseal.contracts.errors import Unavailable
from driftseal.contracts.settings import Settings
from driftseal.infra import broker
from driftseal.runtime.supervisor import Supervisor

log = logging.getLogger(__name__)


def registry_for(
    settings: Settings, supervisor: Supervisor, services: Sequence[str]
) -> CollectorRegistry:
    """All that a process with these services exports."""
    disable_created_metrics()  # type: ignore[no-untyped-call]
    registry = CollectorRegistry()
    registry.register(REGISTRY)
    registry.register(_LivenessCollector(supervisor))
    registry.register(_LagCollector(broker.connect(settings), services))
    if "findings" in services:
        # Imported here, so that the assembler and the evaluator never load SQLAlchemy.
        from driftseal.runtime.health.fleet import FleetCollector  # noqa: PLC0415
        from driftseal.runtime.health.retention import RetentionCollector  # noqa: PLC0415

        registry.register(FleetCollector.open(settings))
        registry.register(RetentionCollector.open(settings))
    return registry


class _LivenessCollector(Collector):
    def __init__(self, supervisor: Supervisor) -> None:
        self._services = supervisor.liveness

    def collect(self) -> Iterator[Metric]:
        ready = GaugeMetricFamily(
            "driftseal_ready", "Whether a service's last turn ended well.", labels=["service"]
        )
        failures = CounterMetricFamily(
            "driftseal_failures", "Times a service was built anew.", labels=["service"]
        )
        for name, liveness in self._services.items():
            ready.add_metric([name], liveness.ready)
            failures.add_metric([name], liveness.failures)
        yield ready
        yield failures


class _LagCollector(Collector):
    def __init__(self, source: broker.Log, services: Sequence[str]) -> None:
        self._log = source
        self._topics_by_group = {
            name: topics for name, topics in source.topics.by_reader.items() if name in services
        }

    def collect(self) -> Iterator[Metric]:
        groups = self._topics_by_group
        if not groups:
            return
        try:
            progress = {name: self._log.progress(name, topics) for name, topics in groups.items()}
        except Unavailable as error:
            log.warning("the lag is unknown: %s", error)
            progress = {}

        lag = GaugeMetricFamily(
            "driftseal_lag_records", "Written since a service's last commit.", labels=["service"]
        )
        written = CounterMetricFamily(
            "driftseal_written_records", "Written for a service.", labels=["service"]
        )
        for name, group in progress.items():
            lag.add_metric([name], group.lag)
            written.add_metric([name], group.written)
        yield lag
        yield written
        yield GaugeMetricFamily("driftseal_log_up", "Whether the log answered.", bool(progress))
