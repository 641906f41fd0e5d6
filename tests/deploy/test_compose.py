"""docker-compose.yml without a container engine: its own commands, settings and mounts, as
processes.
"""

import json
import os
import random
import re
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from unittest import mock

import httpx2
import pytest

from driftseal.contracts.settings import Settings
from driftseal.infra import broker
from tests.support.gateway import ENVELOPES, live_policy
from tests.support.machine import ROOT, eventually, free_port
from tests.support.programs import program, running
from tests.support.samples import MONITOR, payments
from tests.support.site import Site

SERVICES = ("assembler", "evaluator", "findings", "gateway")
DASHBOARD = json.loads((ROOT / "deploy/grafana/dashboards/driftseal.json").read_text())


@pytest.fixture(scope="module")
def services():
    command = [
        program("docker-compose"),
        "-f",
        ROOT / "docker-compose.yml",
        "config",
        "--format",
        "json",
    ]
    return json.loads(subprocess.check_output(command))["services"]


class Container:
    """A service with a loopback address of its own, and a folder for each volume that it mounts,
    and no other.
    """

    def __init__(self, name, service, folder, elsewhere):
        self.name, self.service, self._folder = name, service, folder
        self.address = "127." + ".".join(
            str(random.SystemRandom().randrange(1, 255)) for _ in range(3)
        )
        self._places = {"/var/lib/driftseal": folder / f"home-of-{name}"}
        for mount in service["volumes"]:
            if source := mount.get("source"):
                place = self._places[mount["target"]] = folder / source
                if mount["type"] == "volume":
                    place.mkdir(exist_ok=True)
        self._places |= {"0.0.0.0": self.address, "localhost": self.address} | elsewhere
        settings = {"DRIFTSEAL_HOME": "/var/lib/driftseal"} | service.get("environment", {})
        self.environment = {key: self._here(value) for key, value in settings.items()}

    def _here(self, text):
        text = re.sub(
            "|".join(map(re.escape, self._places)), lambda found: str(self._places[found[0]]), text
        )
        assert not text.startswith(("/run/", "/srv/")), f"{self.name} does not mount {text}"
        return text

    def command(self, words=None):
        words = words or [
            *(self.service.get("entrypoint") or ["driftseal"]),
            *(self.service.get("command") or ()),
        ]
        return [self._here(word) for word in words]

    @property
    def options(self):
        path = {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "no_proxy": "*",
        }
        return {"env": os.environ | self.environment | path, "cwd": self._folder}

    def run(self, words=None):
        return subprocess.run(self.command(words), capture_output=True, text=True, **self.options)

    def is_healthy(self):
        return not self.run(self.service["healthcheck"]["test"][1:]).returncode


@pytest.fixture(scope="module")
def stack(services, tmp_path_factory, kafka, postgres):
    folder, prefix = tmp_path_factory.mktemp("compose"), {"DRIFTSEAL_TOPIC_PREFIX": "compose"}
    containers = {}
    for name in ("secrets", "init", "retention", *SERVICES):
        containers[name] = Container(name, services[name], folder, {"kafka:9092": kafka.address})
        containers[name].environment |= prefix
    assert containers["secrets"].run().returncode == 0
    url = folder / "database/url"
    made = url.read_text()
    assert containers["secrets"].run().returncode == 0 and url.read_text() == made
    url.write_text(made.replace("postgres/driftseal", postgres.new_database().partition("@")[2]))

    with ExitStack() as started:
        targets = [f"{containers[name].address}:9464" for name in SERVICES]
        prometheus = started.enter_context(start_prometheus(started, folder, targets))
        assert (outcome := containers["init"].run()).returncode == 0, outcome.stderr
        for each in map(containers.get, SERVICES):
            started.enter_context(
                running(each.command(), folder / f"{each.name}.log", **each.options)
            )
        for name in SERVICES:
            eventually(containers[name].is_healthy)
        yield containers, prometheus, folder


def start_prometheus(started, folder, targets):
    scraping = {
        "job_name": "driftseal",
        "scrape_interval": "1s",
        "static_configs": [{"targets": targets}],
    }
    config = {
        "rule_files": [str(ROOT / "deploy/prometheus/alerts.yml")],
        "scrape_configs": [scraping],
    }
    (folder / "prometheus.yml").write_text(json.dumps(config))
    address = f"127.0.0.1:{free_port()}"
    options = [
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=series",
        f"--web.listen-address={address}",
    ]
    started.enter_context(
        running([program("prometheus"), *options], folder / "prometheus.log", cwd=folder)
    )
    return httpx2.Client(base_url=f"http://{address}/api/v1", trust_env=False)


@pytest.fixture(scope="module")
def send_drift(stack):
    """A function that sends drifted rows through the gateway, and returns the API's cases."""
    containers, _, folder = stack
    site = Site(folder)
    site.environment = containers["init"].environment
    with mock.patch.dict(os.environ, site.environment):
        site.settings = Settings.load()
    site.log = broker.connect(site.settings)
    site.publish(payments(1_000), live_policy("2s"))
    headers = {
        "Authorization": "Bearer " + site.json("token", "create", "me", "--role", "admin")["token"]
    }
    gateway, api = (
        f"http://{containers[name].address}:{port}"
        for name, port in (("gateway", 8471), ("findings", 8470))
    )
    drifted = [
        {"features": row, "label": row["decision"]}
        for row in payments(200, shift=3).to_dict("records")
    ]

    def send():
        time.sleep(0.3)
        key = {"Idempotency-Key": os.urandom(8).hex()}
        assert client.post(gateway + ENVELOPES, json=drifted, headers=key).status_code == 200
        return client.get(f"{api}/api/v1/cases").text

    with httpx2.Client(headers=headers, timeout=60, trust_env=False) as client:
        site.write(MONITOR, [b"undecodable"])
        yield send


@pytest.fixture(scope="module")
def finding(send_drift):
    def case():
        cases = send_drift()
        return '"drifting"' in cases and cases

    return eventually(case)


@pytest.fixture(scope="module")
def retention(stack):
    """The retention service, switched on as the manual says, once a round has ended."""
    containers, _, folder = stack
    assert containers["init"].run(["driftseal", "keys", "rotate", "retention"]).returncode == 0
    container = containers["retention"]
    container.environment["DRIFTSEAL_RETAIN_WINDOWS"] = "90d"
    log = folder / "retention.log"
    with running(container.command(), log, **container.options):
        eventually(lambda: "a round has ended" in log.read_text())
        yield container


def test_ports_stay_on_loopback_and_each_server_has_a_health_check(services):
    assert {*SERVICES, "kafka", "postgres", "prometheus", "grafana"} <= services.keys()
    assert {
        port["host_ip"] for service in services.values() for port in service.get("ports", ())
    } == {"127.0.0.1"}
    assert {name for name, service in services.items() if "healthcheck" not in service} == {
        "init",
        "secrets",
    }
    mounts = [mount for service in services.values() for mount in service["volumes"]]
    assert all(Path(mount["source"]).exists() for mount in mounts if mount["type"] == "bind")


def test_traffic_becomes_a_case_and_logs_are_json_without_the_password(stack, finding):
    _, _, folder = stack
    assert MONITOR in finding
    password = (folder / "database/password").read_text()
    assert len(password) == 48 and password != (folder / "grafana-password/password").read_text()
    for name in SERVICES:
        log = (folder / f"{name}.log").read_text()
        lines = [json.loads(line) for line in log.splitlines()]
        assert any((line["service"], line["message"]) == (name, "started") for line in lines)
        assert password not in log


def test_every_query_of_the_dashboard_and_every_metric_of_the_alerts_has_data(
    stack, retention, finding, send_drift
):
    _, prometheus, _ = stack
    queries = [target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]]
    queries += set(
        re.findall(r"driftseal_\w+", (ROOT / "deploy/prometheus/alerts.yml").read_text())
    )

    def has_data(query):
        query = query.replace("$__rate_interval", "1m").replace("$monitor", MONITOR)
        with suppress(httpx2.TransportError):
            return (
                prometheus.get("/query", params={"query": query})
                .raise_for_status()
                .json()["data"]["result"]
            )

    deadline = time.monotonic() + 60
    empty = queries
    while empty and time.monotonic() < deadline:
        send_drift()  # an empty window has no effects and no coverage
        empty = [query for query in queries if not has_data(query)]
    assert empty == []


def test_the_metrics_are_well_formed_and_documented(stack, finding):
    containers, _, _ = stack
    page = (ROOT / "docs/operations.md").read_text()
    for name in SERVICES:
        text = httpx2.get(
            f"http://{containers[name].address}:9464/metrics", trust_env=False, timeout=60
        ).text
        check = subprocess.run(
            [program("promtool"), "check", "metrics"], input=text, text=True, capture_output=True
        )
        assert check.returncode == 0, check.stderr
        assert not [
            metric
            for metric in re.findall(r"^driftseal_(\w+)", text, re.M)
            if f"`{metric}`" not in page
        ]


def test_a_key_and_a_period_switch_retention_on(stack, retention):
    containers, _, _ = stack
    periods = {name for name in retention.environment if "_RETAIN_" in name}
    assert len(periods) == 4 and periods <= containers["init"].environment.keys()
    assert retention.is_healthy()
