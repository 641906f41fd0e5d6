"""A process's metrics, gathered at each scrape from its supervisor, the log and the database."""

import logging
from collections.abc import Iterator, Sequence

from prometheus_client import REGISTRY, CollectorRegistry, Metric, disable_created_metrics
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from driftseal.contracts.errors import Unavailable
from driftseal.contracts.settings import Settings
from driftseal.infra import broker
from driftseal.runtime.health.settings import HealthSettings
from driftseal.runtime.supervisor import Supervisor

log = logging.getLogger(__name__)


def registry_for(
    settings: Settings, supervisor: Supervisor, services: Sequence[str]
) -> CollectorRegistry:
    disable_created_metrics()  # type: ignore[no-untyped-call]
    registry = CollectorRegistry()
    for collector in (REGISTRY, _Loops(supervisor), _Lag(broker.connect(settings), services)):
        registry.register(collector)
    if "findings" in services:
        from driftseal.infra.database import Database
        from driftseal.runtime.health.fleet import Fleet

        registry.register(Fleet(Database.open(settings), HealthSettings.load().metrics_monitors))
    return registry


class _Loops(Collector):
    def __init__(self, supervisor: Supervisor) -> None:
        self._pulses = supervisor.pulses

    def collect(self) -> Iterator[Metric]:
        ready = GaugeMetricFamily(
            "driftseal_ready", "Whether a service's last turn ended well.", labels=["service"]
        )
        failures = CounterMetricFamily(
            "driftseal_failures", "Times a service was built anew.", labels=["service"]
        )
        for name, pulse in self._pulses.items():
            ready.add_metric([name], pulse.ready)
            failures.add_metric([name], pulse.failures)
        yield from (ready, failures)


class _Lag(Collector):
    def __init__(self, source: broker.Log, services: Sequence[str]) -> None:
        self._log = source
        self._groups = {
            name: topics for name, topics in source.topics.by_reader.items() if name in services
        }

    def collect(self) -> Iterator[Metric]:
        if not self._groups:
            return
        lag = GaugeMetricFamily(
            "driftseal_lag_records", "Written since a service's last commit.", labels=["service"]
        )
        written = CounterMetricFamily(
            "driftseal_written_records", "Written for a service.", labels=["service"]
        )
        try:
            progress = {
                name: self._log.progress(name, topics) for name, topics in self._groups.items()
            }
        except Unavailable as error:
            log.warning("the lag is unknown: %s", error)
            progress = {}
        for name, each in progress.items():
            lag.add_metric([name], each.lag)
            written.add_metric([name], each.written)
        yield from (
            lag,
            written,
            GaugeMetricFamily("driftseal_log_up", "Whether the log answered.", bool(progress)),
        )
