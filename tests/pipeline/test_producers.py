"""What producers really do, and what the services make of it."""

import io
import json
import os
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta

import fastavro
import httpx2
import pandas as pd
import pytest

import driftseal
from driftseal.contracts.avro import ENVELOPE, RELEASED_ENVELOPES
from driftseal.contracts.time import SECOND, now
from tests.producer.test_producer import on_the_wire
from tests.support.gateway import ENVELOPES, gateway_of, live_policy
from tests.support.machine import ROOT, eventually, free_port, is_listening
from tests.support.samples import HOUR, MONITOR, START, envelope, payments, policy


def statuses(verdict):
    return {result.check: result.finding_status for result in verdict.results}


def stored(site):
    status = site.status(MONITOR)
    return status["stored"] if status else 0


@contextmanager
def steady_traffic(producer, rows):
    """Sends the reference rows again and again, since an empty window opens a case of its own."""
    stop = threading.Event()

    def send():
        while not stop.is_set():
            producer.observe_batch(rows)
            stop.wait(0.1)

    sender = threading.Thread(target=send)
    sender.start()
    try:
        yield
    finally:
        stop.set()
        sender.join()


def cases_since(site, start):
    """Those that any window between `start` and now has opened or extended."""
    end = datetime.now(UTC)

    def has_reached_the_end():
        past_the_end = [m.sequence for m in site.manifests(MONITOR) if m.window.end >= end]
        verdicts = (site.status(MONITOR) or {}).get("verdicts", {})
        judged = sum(verdicts.values()) - verdicts.get("PENDING", 0)
        return past_the_end and judged > past_the_end[0]

    eventually(has_reached_the_end)
    cases = site.json("cases", "--all")
    return [case for case in cases if datetime.fromisoformat(case["until"]) > start]


def await_a_clean_window(site):
    """Returns its end. Earlier windows may have had too few rows."""

    def clean_window():
        for manifest in site.manifests(MONITOR):
            if set(statuses(site.verdict(MONITOR, manifest.sequence)).values()) == {"NO_FINDING"}:
                return manifest.window
        return None

    return eventually(clean_window).end


def observe_each(producer, frame, **fields):
    for row in frame.to_dict("records"):
        producer.observe(row, label=row["decision"], time=row["at"], **fields)


@pytest.mark.parametrize("bad", [pd.NaT, float("nan"), 1e300, "soon", object()])
def test_a_bad_time_costs_its_own_row_only(site, bad):
    site.publish(payments(500), policy())
    with site.threads():
        with site.producer(MONITOR) as producer:
            producer.observe({"amount": 1}, time=bad)
            observe_each(producer, payments(200, 1, shift=3, hour=0))
        assert producer.counts.dropped == 1
        assert statuses(site.verdict(MONITOR, 0))["input"] == "FINDING"


def send_in_one_batch(producer, good, untimed):
    producer.observe_batch(pd.concat([good, untimed]), output="decision", time="at")


def send_in_two_batches(producer, good, untimed):
    for table in (good, untimed):
        producer.observe_batch(table, output="decision", time="at")


def send_singly(producer, good, untimed):
    observe_each(producer, pd.concat([good, untimed]))


def send_the_untimed_first(producer, good, untimed):
    observe_each(producer, untimed)
    producer.flush()
    observe_each(producer, good)


DECLARATIONS = {"policy": {}, "names": {"numeric": ["amount"], "categorical": ["region"]}}


@pytest.mark.parametrize("declared", DECLARATIONS)
@pytest.mark.parametrize(
    "send", [send_in_one_batch, send_in_two_batches, send_singly, send_the_untimed_first]
)
def test_rows_without_a_time_count_against_the_window_that_they_came_with(site, send, declared):
    site.publish(payments(500), policy())
    good = payments(600, 1, hour=0)
    untimed = payments(400, 2, shift=5, hour=0)
    untimed.loc[:, "at"] = pd.NaT
    with site.threads():
        with site.producer(MONITOR, **DECLARATIONS[declared]) as producer:
            send(producer, good, untimed)
            producer.observe_batch(payments(200, 3, hour=1), output="decision", time="at")
        assert producer.counts.dropped == 400
        coverage = [statuses(site.verdict(MONITOR, sequence))["coverage"] for sequence in (0, 1)]
    assert coverage == ["UNKNOWN", "NO_FINDING"]
    assert [manifest.counts.lost for manifest in site.manifests(MONITOR)] == [400, 0]


@pytest.mark.parametrize("declared", DECLARATIONS)
def test_live_rows_without_a_time_count_against_the_present(site, declared):
    site.publish(payments(500), live_policy("1s"))
    with site.producer(MONITOR, **DECLARATIONS[declared]) as producer:
        producer.observe({"amount": 1})
        producer.flush()
        time.sleep(1.5)
        dropped_at = now()
        producer.observe({"amount": 1}, time=pd.NaT)
    [loss] = [beat for beat in on_the_wire(site)[1] if (beat["since"], beat["count"]) == (1, 2)]
    assert abs(loss["earliest"] - dropped_at) < SECOND


def test_rows_that_share_an_id_are_judged_as_check_judges_them(site):
    site.publish(payments(500), policy())
    drifted = payments(900, 1, shift=3, hour=0).assign(id="same")
    live = pd.concat(
        [payments(100, 2, hour=0).assign(id=list(map(str, range(100)))), drifted, drifted[:50]]
    )
    with site.threads():
        with site.producer(MONITOR) as producer:
            producer.observe_batch(live, id="id")
        status = site.settled(MONITOR, 1_050)
    assert (status["stored"], status["rejected"]) == (1_000, {"reused_id": 50})
    content = policy(columns={"output": "decision", "time": "at", "id": "id"})
    offline = driftseal.fit(payments(500), content).check(live).result("input")
    [served] = [result for result in site.results(MONITOR, 0) if result["check"] == "input"]
    assert served["finding_status"] == "FINDING"
    assert served["feature_results"] == offline["feature_results"]


def test_an_expired_policy_gives_the_same_verdict_in_check_and_the_evaluator(site):
    live = payments(200, 1, hour=0)
    driftseal.fit(payments(500), policy())  # the first fit is slow, and publishing needs one
    expires = datetime.now(UTC) + timedelta(seconds=3)  # an expired policy cannot be published
    content = policy(expires=expires.isoformat())
    site.publish(payments(500), content)
    eventually(lambda: datetime.now(UTC) > expires)
    with site.threads():
        with site.producer(MONITOR) as producer:
            producer.observe_batch(live)
        served = site.results(MONITOR, 0)
    offline = driftseal.fit(payments(500), content).check(live)
    assert offline.finding_status == "UNKNOWN"
    assert {result["check"] for result in served} == {"coverage", "input", "output"}
    for result in served:
        checked = offline.result(result["check"])
        assert (result["finding_status"], result["reason"]) == ("UNKNOWN", checked["reason"])
        assert checked["finding_status"] == "UNKNOWN"
        assert "expired" in checked["reason"]


def test_rows_that_the_gateway_refuses_count_against_coverage(site):
    with gateway_of(site, live_policy("2s")) as gateway, site.threads():
        rows = [
            {"id": n, "features": {"amount": n / 500, "region": "eu"}, "label": "deny"}
            for n in range(500)
        ]
        for row in rows[50:]:
            row["time"] = "yesterday-ish"
        assert len(gateway.post(ENVELOPES, json=rows).json()["refused"]) == 450
        eventually(lambda: stored(site) == 50)
        [manifest] = [each for each in site.manifests(MONITOR) if each.counts.stored]
        assert manifest.counts.rejected == {"refused": 450}
        assert statuses(site.verdict(MONITOR, manifest.sequence))["coverage"] == "UNKNOWN"
        assert "450 envelopes are counted as refused" in site.run("status").output


def test_a_request_that_is_too_large_leaves_no_window_clean(site):
    row = {"features": {"amount": 1, "region": "eu"}, "label": "deny"}
    rows = [row | {"id": number} for number in range(10_001)]
    with gateway_of(site, live_policy("2s")) as gateway, site.threads():
        assert gateway.post(ENVELOPES, json=rows).status_code == 413
        assert gateway.post(ENVELOPES, json=rows[:200]).status_code == 200
        eventually(lambda: stored(site) == 200)
        [manifest] = [each for each in site.manifests(MONITOR) if each.counts.rejected]
        assert manifest.counts.rejected == {"refused": 10_001}
        assert statuses(site.verdict(MONITOR, manifest.sequence))["coverage"] == "UNKNOWN"


def test_a_running_producer_follows_a_policy_that_adds_a_feature(site):
    first = live_policy("3s")
    second = live_policy("3s", version=2)
    second["input"]["numeric_features"] = ["amount", "items"]

    def rows(count, seed):
        return payments(count, seed).assign(items=payments(count, seed + 10_000)["amount"])

    def judged_by(digest):
        return [m for m in site.manifests(MONITOR) if m.policy == digest and m.counts.stored]

    site.publish(rows(200, 0), first)
    with site.threads(), site.producer(MONITOR) as producer, steady_traffic(producer, rows(200, 0)):
        start = await_a_clean_window(site)
        digest = site.publish(rows(200, 0), second).digest
        eventually(lambda: judged_by(digest), 60)
        assert cases_since(site, start) == []
        results = site.results(MONITOR, judged_by(digest)[0].sequence)
    [features] = [result["feature_results"] for result in results if result["check"] == "input"]
    assert {each["feature"]: each["live_missing"] for each in features} == {
        "amount": 0,
        "items": 0,
        "region": 0,
    }


def test_a_producer_starts_before_its_policy_and_catches_up(site, caplog):
    with site.threads(), site.producer(MONITOR) as producer:
        observe_each(producer, payments(100, 1, hour=0))
        site.publish(payments(500), policy())
        eventually(lambda: producer.flush().delivered == 100)
        producer.close()
        assert site.settled(MONITOR, 100)["stored"] == 100
    assert caplog.text.count("waiting to read its policy") == 1


def test_a_producer_starts_with_no_trust_file(site):
    (site.settings.home / "trust.json").unlink()
    with site.producer(MONITOR) as producer:
        producer.observe({"amount": 1})
    assert producer.counts.dropped == 1


def test_a_fork_does_not_wait_for_a_busy_log(site):
    with site.producer(MONITOR, numeric=["amount"]) as producer:
        with closing(sqlite3.connect(site.settings.home / "log.sqlite")) as rival:
            rival.execute("BEGIN IMMEDIATE")
            producer.observe({"amount": 1})
            assert producer.flush(1).delivered == 0
            forking = threading.Thread(target=lambda: os.waitpid(os.fork() or os._exit(0), 0))
            forking.start()
            forking.join(3)
            assert not forking.is_alive()
        assert producer.flush().delivered == 1


def test_envelopes_of_a_released_schema_are_read(site):
    records = [
        released.encode({"id": str(number), "monitor": MONITOR, "event_time": START})
        for number, released in enumerate(RELEASED_ENVELOPES)
    ]
    site.publish(payments(500), policy())
    site.write(MONITOR, [*records, records[0][:-1], envelope("next", START + HOUR)])
    with site.threads("assembler"):
        [manifest] = eventually(lambda: site.manifests(MONITOR))
    assert manifest.counts.stored == len(records)
    assert sum(manifest.counts.rejected.values()) == 1


def test_a_later_schema_that_adds_an_optional_field_is_read(site):
    added = {"name": "tenant", "type": ["null", "string"], "default": None}
    text = json.loads((ROOT / "schemas/envelope.avsc").read_text())
    schema = fastavro.parse_schema(text | {"fields": [*text["fields"], added]})
    fingerprint = fastavro.schema.fingerprint(
        fastavro.schema.to_parsing_canonical_form(schema), "CRC-64-AVRO"
    )
    records = []
    for number, tenant in enumerate([None, "acme"]):
        body = io.BytesIO()
        fields = {"id": str(number), "monitor": MONITOR, "event_time": START, "tenant": tenant}
        fastavro.schemaless_writer(body, schema, fields)
        records.append(ENVELOPE.header[:2] + bytes.fromhex(fingerprint) + body.getvalue())
    site.publish(payments(500), policy())
    with site.threads():
        site.write(MONITOR, [*records, envelope("next", START + HOUR)])
        site.verdict(MONITOR, 0)
    assert (
        site.manifests(MONITOR)[0].counts.stored,
        site.manifests(MONITOR)[0].counts.rejected,
    ) == (2, {})


APP = """
from fastapi import FastAPI
from driftseal import Producer

app = FastAPI()
producer = Producer("fraud/checkout")

@app.get("/")
def predict(amount: float):
    region = "eu" if hash(amount) % 2 else "us"
    producer.observe({"amount": amount, "region": region}, label="approve")
"""
SERVERS = {
    "uvicorn": "uvicorn app:app --log-level error --port {port}",
    "uvicorn workers": "uvicorn app:app --log-level error --workers 2 --port {port}",
    "gunicorn": (
        "gunicorn app:app --preload -k uvicorn.workers.UvicornWorker -w 2 -b 127.0.0.1:{port}"
    ),
}


@pytest.mark.parametrize("server", SERVERS)
def test_a_rolling_restart_leaves_every_window_proven_and_opens_no_case(site, server):
    site.publish(payments(200), live_policy("2s"))
    (site.folder / "app.py").write_text(APP)

    def serve(requests):
        port = free_port()
        command = [sys.executable, "-m", *SERVERS[server].format(port=port).split()]
        with subprocess.Popen(
            command, cwd=site.folder, env=os.environ | site.environment
        ) as process:
            try:
                eventually(lambda: is_listening(port))
                with httpx2.Client(
                    base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60
                ) as client:
                    for amount in range(requests):
                        client.get("/", params={"amount": amount}).raise_for_status()
            finally:
                process.terminate()

    with site.threads():
        with site.producer(MONITOR) as other_pod, steady_traffic(other_pod, payments(200)):
            start = await_a_clean_window(site)
            serve(60)
            serve(60)
            assert cases_since(site, start) == []
        eventually(lambda: stored(site) == 120 + other_pod.counts.observed, 20)
    assert {m.attestation.completeness for m in site.manifests(MONITOR) if m.counts.stored} == {
        "PROVEN"
    }


def test_a_server_that_is_stopped_while_it_loads_closes_its_producer(site):
    site.publish(payments(500), live_policy("2s"))
    (site.folder / "app.py").write_text("import signal; signal.raise_signal(signal.SIGTERM)" + APP)
    command = [
        sys.executable,
        "-c",
        f"import uvicorn; uvicorn.Server(uvicorn.Config('app:app', port={free_port()})).run()",
    ]
    subprocess.run(command, cwd=site.folder, env=os.environ | site.environment, timeout=60)
    assert on_the_wire(site)[1][-1]["closing"]
