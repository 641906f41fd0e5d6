"""Responses that are unusable, too large, or hold text where numbers belong."""

import json
import math
import socket
import time
import tracemalloc
from collections import UserDict
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

import driftseal
from driftseal.contracts.avro import HEARTBEAT
from driftseal.contracts.time import to_instant
from driftseal.rows.values import as_numbers
from driftseal_client import Producer
from driftseal_client.rows.numbers import may_spell_number
from tests.support.gateway import (
    access,
    completeness,
    gateway_of,
    live_policy,
    windows_with_rows,
    written,
)
from tests.support.machine import eventually
from tests.support.proxy import proxy
from tests.support.samples import MONITOR, payments, policy


class SlowFeatures(UserDict):
    """Lets other threads run after `observe` has read the clock."""

    def keys(self):
        time.sleep(0)
        return super().keys()


@pytest.fixture
def recorded(gateway):
    """A producer with named features, and the bodies that it posts."""
    bodies = []

    def record(request):
        bodies.append(request.text)
        return request.forward()

    with proxy(gateway.base_url.port, record) as server:
        options = access(gateway) | {"url": server.url, "numeric": ["amount"]}
        with Producer(MONITOR, **options) as producer:
            yield producer, bodies


@pytest.mark.parametrize("is_relayed", [True, False])
def test_many_unusable_responses_cost_few_requests_and_each_is_lost_to_its_window(site, is_relayed):
    with gateway_of(site, policy()) as gateway:
        producer = Producer(MONITOR, **access(gateway)) if is_relayed else site.producer(MONITOR)
        producer.flush()
        for hour in (10, 11):
            for number in range(1_000):
                is_unusable = hour == 10 and number % 20 == 1
                moment = "soon" if is_unusable else f"2026-03-01T{hour}:00:00Z"
                producer.observe({"amount": 1}, time=moment)
        assert producer.close() == (2_000, 1_950, 50)
    assert len(written(site, HEARTBEAT)) < 25
    with site.threads("assembler"):
        windows = windows_with_rows(site, 1_950)
    assert [(each.counts.stored, each.counts.lost) for each in windows] == [(950, 50), (1_000, 0)]


def test_text_where_numbers_belong_stays_in_the_process(recorded):
    producer, bodies = recorded
    positions = [[-1.0], [{"token": "MARKER", "logprob": -1}], ["MARKER"]]
    binding = {"model": "small", "prompt": "MARKER"}
    cell = {"binding": binding, "positions": positions, "unusable": {"MARKER": 2, "short": 1}}
    producer.observe({"amount": "my MARKER"}, score="123-45-6789", logprobs=cell)
    positions[0][0] = -9.0
    assert producer.flush(math.inf) == (1, 1, 0)
    [row] = [row for body in bodies for row in json.loads(body)["rows"]]
    assert b"MARKER" not in b"".join(bodies)
    assert (row["features"]["amount"], row["score"]) == ("__INVALID__", "__INVALID__")
    assert row["logprobs"]["positions"][0] == [-1.0]
    assert row["logprobs"]["binding"] == {"model": "small"}
    assert row["logprobs"]["unusable"] == {"invalid": 2, "short": 1}


def test_every_form_of_number_that_the_gateway_reads_is_sent():
    texts = [
        *("1,234.5", "1.234,5", "1 234 567,8", "1'234", "12,34,567", "(12)", "12-", "−3", "１２"),
        *("$12", "-€ 5", "12 €", "45%", "+.5E-3", " 7 ", "TRUE", "n/a", "", "—", "0:01:30"),
        *("2 days, 1:00:00.5", "-1 days +23:00:00", "P1DT2H", "PT0.5S", "1h 30m", "250µs", "5ms"),
    ]
    assert math.inf not in as_numbers(pa.array(texts)).to_pylist()
    assert [text for text in texts if not may_spell_number(text)] == []


@pytest.mark.parametrize("every", [1, 10])
def test_large_values_count_against_the_buffer(every):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        producer = Producer(MONITOR, url=url, token="t", categorical=["c"], buffer_bytes=2**20)
        tracemalloc.start()
        for number in range(1, 2_000):
            producer.observe({"c": "usual" if number % every else f"{number:100000}"})
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    producer.close(timeout=0)
    assert peak < 5 * 2**20


def test_the_first_batch_after_a_suspension_has_a_heartbeat(recorded):
    producer, bodies = recorded
    producer.observe({"amount": 1})
    producer.suspend()
    producer.observe({"amount": 2})
    producer.flush()
    heartbeat = next(json.loads(body) for body in bodies if b'"first":1' in body)["heartbeat"]
    assert (heartbeat["count"], heartbeat["closing"]) == (2, False)


def test_threads_that_observe_at_once_leave_no_row_behind_a_heartbeat(site, recorded):
    producer, _ = recorded

    def serve():
        for _ in range(3_000):
            producer.observe(SlowFeatures(amount=1))

    with ThreadPoolExecutor(3) as pool:
        servers = [pool.submit(serve) for _ in range(3)]
        while not all(server.done() for server in servers):
            producer.suspend(0.01)
    assert producer.flush() == (9_000, 9_000, 0)
    rows = written(site)
    heartbeats = written(site, HEARTBEAT)
    assert heartbeats
    for heartbeat in heartbeats:
        later = [row for row in rows if row["sequence"] >= heartbeat["count"]]
        assert all(to_instant(row["event_time"]) >= heartbeat["time"] for row in later)


def test_a_response_from_just_before_the_first_policy_is_in_the_first_window(site):
    site.publish(payments(200), live_policy(monitor="loads/the-checks"))
    with site.producer(MONITOR) as producer:
        time.sleep(1 - time.time() % 1)  # the first window reaches back a second from this one
        producer.observe({"amount": 1})
        site.publish(payments(200), live_policy("1s"))
    assert producer.counts == (1, 1, 0)
    with site.threads("assembler"):
        assert completeness(windows_with_rows(site, 1)) == {"PROVEN"}


@pytest.mark.parametrize("is_relayed", [True, False])
def test_what_a_stopped_monitor_turns_away_is_logged_and_not_delivered(site, caplog, is_relayed):
    site.publish(payments(200), live_policy())
    site.json("retire", MONITOR)
    with gateway_of(site) as gateway:
        names = {"numeric": ["amount"], **access(gateway)}
        with Producer(MONITOR, **names) if is_relayed else site.producer(MONITOR) as producer:
            producer.observe({"amount": 1})
    assert producer.counts == (1, 0, 1)
    assert "it is retired" in caplog.text


@pytest.mark.parametrize("own", [{"numeric": ["amount"]}, {"policy": live_policy()}])
def test_a_producer_with_its_own_features_learns_of_a_stop_from_the_store(site, caplog, own):
    site.publish(payments(200), live_policy())
    site.json("pause", MONITOR)
    with site.producer(MONITOR, **own) as producer:
        eventually(lambda: producer.observe({"amount": 1}) or producer.flush().dropped, 10)
    assert "it is paused" in caplog.text


def test_it_needs_no_store_and_says_nothing_of_one(site, caplog, tmp_path):
    elsewhere = site.settings.model_copy(update={"home": tmp_path / "absent"})
    for settings in (site.settings, elsewhere):
        with driftseal.Producer(
            MONITOR, numeric=["a"], settings=settings, log=site.log
        ) as producer:
            producer.observe({"a": 1})
        assert producer.counts == (1, 1, 0)
    assert not caplog.text
    assert not elsewhere.home.exists()
