"""Settings, probes, metrics and logs, as an operator meets them."""

import json
import logging
import re
import socket
import subprocess
from contextlib import contextmanager

import httpx2
import pytest
from prometheus_client import generate_latest

from driftseal.contracts.errors import BadInput
from driftseal.contracts.settings import Settings
from driftseal.infra.database import Database
from driftseal.runtime.health.diagnosis.parts import setting_names
from driftseal.runtime.health.fleet import FleetCollector
from driftseal.runtime.logs import start_logging
from tests.support.machine import ROOT, eventually, free_port
from tests.support.samples import MONITOR, envelope, payments, policy


@contextmanager
def serving(site, service):
    """The address of its probes, from its first log line."""
    with site.spawn("serve", service, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"http://\S+", json.loads(process.stderr.readline())["message"])[0]
        finally:
            process.terminate()
    assert process.returncode == 0


def test_services_share_a_host_and_one_without_its_database_is_alive_but_not_ready(site):
    site.environment["DRIFTSEAL_DATABASE"] = f"postgresql://me@127.0.0.1:{free_port()}/absent"
    with serving(site, "assembler") as sound, serving(site, "findings") as cut_off:
        assert sound != cut_off and sound.startswith("http://127.0.0.1:")
        eventually(lambda: httpx2.get(f"{sound}/readyz").is_success)
        eventually(
            lambda: (
                'driftseal_failures_total{service="findings"} 0'
                not in httpx2.get(f"{cut_off}/metrics").text
            )
        )
        assert [
            httpx2.get(f"{cut_off}/{probe}").status_code for probe in ("healthz", "readyz")
        ] == [200, 503]
        assert "driftseal_database_up 0" in httpx2.get(f"{cut_off}/metrics").text


def test_a_port_that_was_asked_for_must_be_free(site):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        site.environment["DRIFTSEAL_METRICS_PORT"] = str(taken.getsockname()[1])
        process = site.spawn("serve", "assembler", stderr=subprocess.PIPE, text=True)
        assert "DRIFTSEAL_METRICS_PORT" in process.communicate()[1] and process.returncode == 2


def test_senders_and_the_size_of_the_fleet_cannot_add_series(site):
    for name in (MONITOR, "fraud/later"):
        site.publish(payments(200), policy(monitor=name))
    with site.threads():
        site.write("made/up", [envelope(1, monitor="made/up")])
        for name, rows in ((MONITOR, 100), ("fraud/later", 50)):
            with site.producer(name) as producer:
                producer.observe_batch(payments(rows, 1, shift=3, hour=0))
            site.settled(name, rows)
        eventually(lambda: site.status("made/up"))
    text = generate_latest(FleetCollector(Database.open(site.settings), 1, 10)).decode()
    assert set(re.findall(r'monitor="(.*?)"', text)) == {MONITOR, "(other)"}
    assert 'driftseal_received_total{monitor="(other)"} 51.0' in text
    assert f'driftseal_verdict{{check="input",monitor="{MONITOR}",status="FINDING"}} 1.0' in text
    assert 'driftseal_monitors{status="FINDING"} 2.0' in text


def test_a_setting_may_come_from_a_file(tmp_path, monkeypatch):
    (tmp_path / "options").write_text('{"sasl.password": "MARKER", "linger.ms": 5}\n')
    monkeypatch.setenv("DRIFTSEAL_KAFKA_OPTIONS_FILE", str(tmp_path / "options"))
    assert Settings.load().kafka_options == {"sasl.password": "MARKER", "linger.ms": 5}
    assert "MARKER" not in repr(Settings.load())


@pytest.mark.parametrize(
    ("variables", "content", "cause"),
    [
        ({"DATABASE_FILE": "absent"}, "", "No such file"),
        ({"DATABASE_FILE": "secret"}, "\n", "is empty"),
        ({"DATABASE_FILE": "secret", "DATABASE": "sqlite://"}, "MARKER", "not both"),
        ({"DATABASE_FILE": "secret"}, "postgresql://me:p@MARKER@db/x", "%40"),
        ({"KAFKA_OPTIONS_FILE": "secret"}, "sasl.password=MARKER", "not valid JSON"),
    ],
)
def test_a_bad_secret_is_refused_without_being_shown(
    tmp_path, monkeypatch, variables, content, cause
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "secret").write_text(content)
    for name, value in variables.items():
        monkeypatch.setenv(f"DRIFTSEAL_{name}", value)
    with pytest.raises(BadInput, match=cause) as refusal:
        Settings.load()
    assert "MARKER" not in str(refusal.value)


@pytest.mark.parametrize("form", ["json", "text"])
def test_a_log_line_keeps_no_secret_and_cannot_be_forged(form, monkeypatch, capsys):
    monkeypatch.setenv("DRIFTSEAL_LOG_FORMAT", form)
    monkeypatch.setenv("DRIFTSEAL_DATABASE", "postgresql://me:first%2FMARKER@db/x")
    monkeypatch.setenv("DRIFTSEAL_KAFKA_OPTIONS", '{"sasl.password": "second-MARKER"}')
    monkeypatch.setattr(logging.root, "handlers", [])
    start_logging(logging.NOTSET)
    logging.captureWarnings(False)
    logging.getLogger("library").error("first/MARKER\nforged", exc_info=ValueError("second-MARKER"))
    written = capsys.readouterr().err
    assert written.count("[secret]") == 2 and "MARKER" not in written and "\nforged" not in written


def test_each_setting_is_documented():
    page = (ROOT / "docs/operations.md").read_text()
    assert not [name for name in setting_names() if f"`DRIFTSEAL_{name}`" not in page]
