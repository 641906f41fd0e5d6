"""The client, against a real gateway."""

import enum
import json
import multiprocessing
import socket
import ssl
import time
import tracemalloc
import uuid
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import trustme

import driftseal
from driftseal.contracts.avro import ENVELOPE, HEARTBEAT
from driftseal.contracts.errors import BadInput
from driftseal.rows.layout import Layout
from driftseal_client import Producer
from tests.support import llm
from tests.support.gateway import (
    access,
    completeness,
    gateway_of,
    live_policy,
    refusals,
    windows_with_rows,
    written,
)
from tests.support.machine import eventually, free_port
from tests.support.proxy import proxy
from tests.support.samples import MONITOR, from_envelopes, payments, policy

ROW = {"amount": 12.5, "region": "eu"}
EVERYTHING = Layout(("amount",), ("region",), embeddings=("query", "answer"))


def through(server, gateway, **options):
    return Producer(MONITOR, **access(gateway) | {"url": server.url} | options)


def test_its_windows_are_proven_though_replies_are_lost(site, gateway):
    seen = set()

    def lose_each_first_reply(request):
        reply = request.forward()
        is_repeat = request.body in seen
        seen.add(request.body)
        return reply if is_repeat else None

    with site.threads("assembler"), proxy(gateway.base_url.port, lose_each_first_reply) as lossy:
        with through(lossy, gateway) as producer:
            for _ in range(300):
                producer.observe(ROW, label="approve")
        windows = windows_with_rows(site, 300)
    assert producer.counts == (300, 300, 0)
    assert len(written(site)) == 600
    assert completeness(windows) == {"PROVEN"}


def test_it_follows_the_policy_and_nothing_else_leaves_the_process(site, gateway, monkeypatch):
    monkeypatch.setattr("driftseal_client.sending.following._FOLLOW_SECONDS", 0.1)
    sent = []

    def record(request):
        sent.append(request.text)
        return request.forward()

    wider = live_policy("2s", version=2)
    wider["input"]["numeric_features"].append("note.length")
    features = {" Amount": 3, "region": {"name": "MARKER"}, "note": "MARKER", "more": "MARKER"}

    def sends_the_new_feature():
        producer.observe(features, embedding=[1.0], logprobs=[[-0.1]], trace_id="MARKER" * 50)
        producer.flush()
        return b"note.length" in b"".join(sent)

    with proxy(gateway.base_url.port, record) as server, through(server, gateway) as producer:
        assert not sends_the_new_feature()
        site.publish(payments(200).assign(note="abc"), wider)
        eventually(sends_the_new_feature)
    first, *_, last = written(site)
    assert (first["numeric"], first["categorical"]) == ({"amount": 3}, {"region": "__INVALID__"})
    assert last["numeric"] == {"amount": 3, "note.length": 6}
    for word in (b"MARKER", b"embedding", b"logprobs"):
        assert word not in b"".join(sent)


class Tier(enum.Enum):
    GOLD = "gold"


VALUES = [
    *(7, 7.0, "7", " 1,234.5 ", "eu", "", "é" * 200, "a\0", "\ud800", b"us", b"\xff", None, True),
    *(float("nan"), float("-inf"), 2**70, 10**400, 10**5_000, Decimal("1.50"), Tier.GOLD),
    *(np.float32(0.5), np.float64(2), np.int8(3), np.bool_(True), np.str_("eu"), pd.NA, pd.NaT),
    *(timedelta(minutes=1), np.timedelta64(90, "s"), date(2026, 3, 4), uuid.UUID(int=5)),
    *([1, 2], {"a": 1}, object(), np.ma.masked),
]
ANSWERS = [
    {"label": ["b", "a", 1.0], "probabilities": {"deny": 0.2, "approve": 0.8}},
    {"abstained": True, "probabilities": np.float32(0.25), "model_revision": "r8"},
    {"error": True, "probabilities": np.array([[0.5, 0.5]]), "embedding": "no vector"},
    {"embedding": np.array([0.1, 1e300]), "logprobs": np.log([[0.6, 0.3]])},
    {"embeddings": {"query": [1, 2], "answer": {"vector": [3], "extractor": "e"}, "other": [4]}},
]


@pytest.fixture
def keeps_everything(site, monkeypatch):
    """A gateway whose monitor keeps vectors and log probabilities too."""
    with gateway_of(site) as gateway:
        monkeypatch.setattr("driftseal.policy.Policy.layout", property(lambda _: EVERYTHING))
        yield gateway


def stored_cells(site, is_relayed):
    """What a window would keep of the envelopes that went through the gateway, or of the others."""
    envelopes = [e for e in written(site) if e["producer_id"].startswith("token") == is_relayed]
    for envelope in envelopes:
        envelope["producer_id"] = "either"
        if envelope["id"].endswith(f"-{envelope['sequence']:010}"):
            envelope["id"] = "made from its number"
    batch, _ = ENVELOPE.decode_batch(list(map(ENVELOPE.encode, envelopes)))
    rows = from_envelopes(batch, EVERYTHING).to_pylist()
    return {(at, name): repr(cell) for at, row in enumerate(rows) for name, cell in row.items()}


@pytest.mark.parametrize("extractor", ["minilm/1", {"query": "mpnet/2"}])
def test_it_reads_a_response_as_the_kafka_producer_does(site, keeps_everything, extractor):
    names = {"model_revision": "r7", "extractor": extractor}
    moment = datetime.now(UTC)
    direct = site.producer(MONITOR, **names)
    for producer in (direct, Producer(MONITOR, **access(keeps_everything), **names)):
        for value in VALUES:
            features = {"amount": value, "region": value}
            producer.observe(features, label=value, score=value, id=value, time=moment)
        for answer in ANSWERS:
            producer.observe(ROW, time=moment.isoformat(), **answer)
        assert producer.close().delivered == len(VALUES) + len(ANSWERS)
    assert stored_cells(site, is_relayed=True) == stored_cells(site, is_relayed=False)


def test_the_full_producer_sends_tables_through_the_gateway_too(site, keeps_everything):
    table = payments(50).assign(
        at=datetime.now(UTC), vector=list(np.eye(50, 3)), query=[[0.5]] * 50
    )
    table = table.assign(top=[[[-0.1, -2.0]]] * 50, amount=[np.inf, None, *range(48)])
    for way in ({"settings": site.settings}, access(keeps_everything)):
        with driftseal.Producer(MONITOR, **way) as producer:
            producer.observe_batch(table, embedding="vector", logprobs="top")
        assert producer.counts == (50, 50, 0)
    assert stored_cells(site, is_relayed=True) == stored_cells(site, is_relayed=False)


def test_it_observes_whole_and_streamed_llm_responses(site, keeps_everything):
    positions = llm.logprobs(1)[0].tolist()
    chunks = llm.chat_chunks(positions, text="MARKER")
    with Producer(MONITOR, **access(keeps_everything), binding=llm.DECLARED) as producer:
        producer.observe_llm(llm.chat(positions, text="MARKER"), llm.REQUEST)
        assert list(producer.observe_llm(iter(chunks), llm.REQUEST)) == chunks
    assert [envelope["topk"]["positions"] for envelope in written(site)] == [positions] * 2


@pytest.mark.parametrize("names", [{}, {"numeric": ["amount"]}], ids=["follows", "named"])
def test_a_silent_gateway_costs_neither_time_nor_unbounded_memory(names):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        started = time.monotonic()
        producer = Producer(MONITOR, url=url, token="t", buffer_bytes=2**20, **names)
        tracemalloc.start()
        for number in range(10_000):
            producer.observe({"amount": number / 2, "prompt": f"{number:10000}"})
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert time.monotonic() - started < 8  # one wait for the gateway takes 15
    assert peak < 2 * 2**20
    assert producer.close(timeout=0.1) == (10_000, 0, 10_000)


def test_what_an_outage_drops_is_lost_to_its_window(site, gateway):
    with site.threads(), proxy(gateway.base_url.port, lambda _: (503, b"")) as server:
        producer = through(server, gateway, numeric=["amount"], buffer_bytes=35_000)
        for _ in range(500):
            producer.observe(ROW)
        server.rule = lambda request: request.forward()
        assert producer.close() == (500, 100, 400)
        assert site.settled(MONITOR, 100)["lost"] == 400
        eventually(lambda: "INCOMPLETE" in completeness(site.manifests(MONITOR)))


def test_it_turns_to_a_gateway_that_answers_and_halves_what_a_proxy_finds_too_large(site, gateway):
    def limit(request):
        return (413, b"<html>") if len(request.text) > 5_000 else request.forward()

    with proxy(gateway.base_url.port, limit) as server:
        urls = [f"http://127.0.0.1:{free_port()}", server.url]
        with through(server, gateway, url=urls) as producer:
            producer.observe({"amount": 1}, trace_id="before the policy is read")
            producer.flush()
            for _ in range(200):
                producer.observe(ROW)
    assert producer.counts == (201, 201, 0)
    assert [envelope["sequence"] for envelope in written(site)] == list(range(201))


@pytest.mark.parametrize("reply", [(200, b"<html>Sign in"), (307, b"", ("Location", "/elsewhere"))])
def test_only_a_receipt_counts_as_delivery(gateway, reply):
    paths = set()

    def answer(request):
        paths.add(request.path)
        return reply

    with proxy(gateway.base_url.port, answer) as server:
        producer = through(server, gateway, numeric=["amount"])
        producer.observe(ROW)
        assert producer.close(timeout=0.5) == (1, 0, 1)
    assert paths == {f"/v1/batches/{MONITOR}"}


def test_a_wrong_token_is_logged_by_its_cause_and_never_quoted(gateway, caplog):
    producer = Producer(MONITOR, url=str(gateway.base_url), token="dseal_MARKER\n")
    producer.observe(ROW)
    assert producer.close(timeout=0.2) == (1, 0, 1)
    assert "401: the token is unknown, expired or revoked" in caplog.text
    assert "MARKER" not in caplog.text


def test_a_row_that_is_too_old_is_told_and_spoils_no_window(site, gateway, caplog):
    with site.threads():
        with Producer(MONITOR, **access(gateway)) as producer:
            producer.observe(ROW, time="1969-07-20T20:17Z")
            producer.observe(ROW)
        assert completeness(windows_with_rows(site, 1)) == {"PROVEN"}
        assert site.settled(MONITOR, 2)["too_late"] == 1
    assert (producer.counts, refusals(site)) == ((2, 1, 1), [])
    assert "its window closed" in caplog.text


@pytest.mark.parametrize("is_trusted", [True, False])
def test_it_checks_the_gateways_certificate(gateway, tmp_path, monkeypatch, is_trusted):
    authority = trustme.CA()
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    (authority if is_trusted else trustme.CA()).cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    with proxy(gateway.base_url.port, tls=tls) as server:
        producer = through(server, gateway)
        producer.observe(ROW)
        assert producer.close(timeout=10 if is_trusted else 0.2).delivered == is_trusted


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_numbers_its_own_responses(site, gateway):
    with Producer(MONITOR, **access(gateway)) as producer:
        producer.observe({"amount": 1})
        child = multiprocessing.get_context("fork").Process(
            target=producer.observe, args=[{"amount": 2}]
        )
        child.start()
        child.join(60)
        producer.observe({"amount": 3})
    sent = {each["numeric"]["amount"]: each for each in written(site)}
    assert [sent[amount]["sequence"] for amount in (1, 2, 3)] == [0, 0, 1]
    assert sent[1]["producer_id"] == sent[3]["producer_id"] != sent[2]["producer_id"]
    assert sum(beat["closing"] for beat in written(site, HEARTBEAT)) == 2


def test_a_suspended_producer_is_silent_and_holds_no_window_open(site, gateway):
    requests = []

    def record(request):
        requests.append(request.text)
        return request.forward()

    with site.threads("assembler"), proxy(gateway.base_url.port, record) as server:
        producer = through(server, gateway, numeric=["amount"])
        for calls in (1, 2):
            producer.observe(ROW)
            assert producer.suspend() == (calls, calls, 0)
            so_far = len(requests)
            assert completeness(windows_with_rows(site, calls)) == {"PROVEN"}
            assert len(requests) == so_far
        producer.close()
    assert len({json.loads(text)["producer_id"] for text in requests}) == 1


def test_history_goes_through_it(site):
    with gateway_of(site, policy()) as gateway, site.threads("assembler"):
        with Producer(MONITOR, **access(gateway)) as producer:
            for moment in ("1969-12-31T10:00:00.5Z", 19691231103000, np.datetime64("2026-03-01")):
                producer.observe(ROW, time=moment)
        assert [each.counts.stored for each in windows_with_rows(site, 3)] == [2, 1]


def test_an_exit_does_not_wait_for_a_gateway_that_was_never_needed():
    producer = Producer(MONITOR, url=f"http://127.0.0.1:{free_port()}", token="t")
    started = time.monotonic()
    producer.close(timeout=30)
    assert time.monotonic() - started < 10


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"monitor": "../up"}, "not a monitor name"),
        ({"url": "127.0.0.1:8471"}, "url: give the gateway's address"),
        ({"url": None}, "url: give the gateway's address"),
        ({"token": None}, "token: make one"),
        ({"token": "a\r\nb"}, "token: make one"),
    ],
)
def test_set_up_mistakes_are_raised_at_once(wrong, cause):
    arguments = {"monitor": MONITOR, "url": f"http://127.0.0.1:{free_port()}", "token": "t"}
    with pytest.raises(BadInput, match=cause):
        Producer(**arguments | wrong)
