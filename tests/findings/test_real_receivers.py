"""Delivery to real syslog-ng and rsyslog, and to stand-ins for Splunk and PagerDuty."""

import json
import sys
from contextlib import contextmanager

import pytest
import trustme
from apprise.plugins.pagerduty import NotifyPagerDuty

from tests.findings.desk import result
from tests.findings.receivers import Receiver, SplunkReceiver, routes_to
from tests.support.machine import CACHE, eventually, free_port, is_listening
from tests.support.programs import program, running

SYSLOG_NG = """@version: 3.38
log {{ source {{ {source}; }}; destination {{ file("{folder}/stored.log"); }}; }};
"""
SYSLOG_NG_SOURCES = {
    "syslog-ng": (
        'syslog(ip("127.0.0.1") port({port}) transport("tls") tls(key-file("{folder}/server.pem") '
        'cert-file("{folder}/server.pem") peer-verify(optional-untrusted)))'
    ),
    "syslog-ng lines": 'network(ip("127.0.0.1") port({port}) flags(syslog-protocol))',
    "syslog-ng frames": 'syslog(ip("127.0.0.1") port({port}) transport("tcp"))',
}
RSYSLOG = """
global(workDirectory="{folder}" defaultNetstreamDriverCAFile="{folder}/ca.pem"
       defaultNetstreamDriverCertFile="{folder}/server.pem"
       defaultNetstreamDriverKeyFile="{folder}/server.pem")
module(load="imtcp" streamDriver.name="gtls" streamDriver.mode="1" streamDriver.authMode="anon")
input(type="imtcp" address="127.0.0.1" port="{port}")
action(type="omfile" file="{folder}/stored.log")
"""


@contextmanager
def syslog_server(kind, folder):
    authority = trustme.CA()
    port = free_port()
    config = folder / "server.conf"
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        folder / "server.pem"
    )
    if kind == "rsyslog":
        config.write_text(RSYSLOG.format(folder=folder, port=port))
        modules = ":".join(map(str, CACHE.glob("debian/usr/lib/*/rsyslog")))
        command = [
            program("rsyslogd"),
            "-n",
            "-iNONE",
            "-f",
            config,
            *([f"-M{modules}"] if modules else []),
        ]
    else:
        source = SYSLOG_NG_SOURCES[kind].format(folder=folder, port=port)
        config.write_text(SYSLOG_NG.format(source=source, folder=folder))
        state = [f"--{name}={folder}/{name}" for name in ("persist-file", "pidfile", "control")]
        command = [program("syslog-ng"), "-Fe", "--no-caps", "-f", config, *state]
    with running(command, folder / "server.log"):
        eventually(lambda: is_listening(port), 20)
        yield port


def syslog_route(port, settings):
    destination = f'kind = "syslog"\nhost = "127.0.0.1"\nport = {port}\n{settings}'
    return f'[destinations.siem]\n{destination}\n[[routes]]\nto = ["siem"]\n'


def ten_cases(desk):
    desk.window(*(result([f"feature {n}"], segment=f"region={n}") for n in range(10)))


@pytest.mark.parametrize("kind", ["syslog-ng", "rsyslog", "syslog-ng lines"])
def test_a_syslog_server_stores_all_that_counts_as_delivered(desk, tmp_path, kind):
    settings = (
        'tls = false\nframing = "newline"' if "lines" in kind else f'ca_file = "{tmp_path}/ca.pem"'
    )
    stored = tmp_path / "stored.log"
    with syslog_server(kind, tmp_path) as port, desk.dispatching(syslog_route(port, settings)):
        ten_cases(desk)
        eventually(lambda: desk.health().get("siem", {}).get("delivered") == 10, 30)
        eventually(lambda: stored.exists() and stored.read_text().count("CEF:0|") == 10, 10)


def test_frames_that_the_server_cannot_read_stay_in_the_outbox(desk, tmp_path):
    settings = 'tls = false\nframing = "newline"'
    with (
        syslog_server("syslog-ng frames", tmp_path) as port,
        desk.dispatching(syslog_route(port, settings)),
    ):
        ten_cases(desk)
        eventually(lambda: desk.health().get("siem", {}).get("error"), 30)
        assert desk.health()["siem"]["delivered"] == 0


class WrongIndex(SplunkReceiver):
    def answer(self, path, headers, body):
        return 400, {"text": "Incorrect index", "code": 7, "invalid-event-number": 1}


def test_nothing_that_splunk_refused_for_its_index_counts_as_delivered(desk):
    ten_cases(desk)
    with WrongIndex() as splunk, desk.dispatching(routes_to(siem=splunk)):
        eventually(lambda: "Incorrect index" in str(desk.health().get("siem", {}).get("error")))
        assert (desk.health()["siem"]["delivered"], desk.health()["siem"]["waiting"]) == (0, 10)


class PagerDuty(Receiver):
    def settings(self):
        return 'kind = "apprise"\nurl = "pagerduty://routing@key"'

    def answer(self, path, headers, body):
        event = json.loads(body)
        if "payload" in event and len(event["payload"]["summary"]) > 1_024:
            return 400, {}
        self.taken.append((event["event_action"], event.get("dedup_key")))
        return 202, {}


def test_a_page_fits_pagerdutys_limit_and_is_resolved_when_its_case_recovers(desk, monkeypatch):
    with PagerDuty() as pager:
        addresses = sys.modules[NotifyPagerDuty.__module__].PAGERDUTY_API_LOOKUP
        for region in addresses:
            monkeypatch.setitem(addresses, region, f"http://127.0.0.1:{pager.port}")
        with desk.dispatching(routes_to(pager=pager)):
            desk.window(result([f"{n} {'long name ' * 20}" for n in range(20)]))
            desk.window(result())
            eventually(lambda: len(pager.taken) == 2, 30)
    [(first, key), second] = pager.taken
    assert (first, second) == ("trigger", ("resolve", key))
