"""What the SDK puts on the wire, and what it does to its host."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
import weakref
from contextlib import closing
from itertools import chain

import numpy as np
import pytest

from driftseal import Producer
from driftseal.contracts.avro import ENVELOPE, HEARTBEAT
from driftseal.contracts.errors import BadInput
from driftseal.contracts.settings import Settings
from driftseal.producer.envelope_writer import EnvelopeWriter
from driftseal.rows.records import cut_record
from driftseal_client.forks import no_fork
from tests.support.machine import eventually, free_port
from tests.support.samples import MONITOR, payments, policy


def on_the_wire(site, producers=1):
    """Envelopes, heartbeats and raw bytes, once that many producers have closed."""
    values = []

    def decoded(kind):
        return kind.decode_batch([v for v in values if v.startswith(kind.header)])[0].to_pylist(
            maps_as_pydicts="strict"
        )

    def all_closed():
        for batch in reader.poll(0.1):
            values.extend(chain.from_iterable(map(cut_record, batch.values)))
        return sum(beat["closing"] for beat in decoded(HEARTBEAT)) == producers

    with closing(site.log.reader("test", [site.log.topics.envelopes])) as reader:
        eventually(all_closed)
    return decoded(ENVELOPE), decoded(HEARTBEAT), b"".join(values)


def test_only_declared_fields_are_sent_numbered_and_vouched_for(any_site):
    any_site.publish(payments(100), policy())
    with any_site.producer(MONITOR, model_revision="r7") as producer:
        producer.observe(
            {"amount": 3, "region": "eu", "prompt": "MARKER"},
            label="approve",
            trace_id="t",
            id="first",
        )
        producer.observe({"amount": "MARKER", "region": "a\0MARKER"}, abstained=True)
        producer.observe({"amount": None, "region": "us"}, error=True, embedding=[1.0])
        producer.observe_batch(payments(4).assign(note="MARKER"))
    envelopes, heartbeats, raw = on_the_wire(any_site)

    assert b"MARKER" not in raw
    assert [envelope["sequence"] for envelope in envelopes] == list(range(7))
    first, invalid, failed = envelopes[:3]
    assert (first["id"], first["model_revision"], first["trace_id"]) == ("first", "r7", "t")
    assert (first["numeric"], first["categorical"]) == ({"amount": 3.0}, {"region": "eu"})
    assert (invalid["numeric"], invalid["categorical"], invalid["output"]["outcome"]) == (
        {"amount": float("inf")},
        {"region": "__INVALID__"},
        "ABSTENTION",
    )
    assert (failed["numeric"], failed["output"]["outcome"], failed["embedding"]) == (
        {"amount": None},
        "ERROR",
        None,
    )
    assert (heartbeats[-1]["count"], producer.counts) == (7, (7, 7, 0))


def test_threads_that_outrun_a_working_broker_lose_nothing(site):
    producer = site.producer(MONITOR, numeric=["x"], buffer_bytes=4 * 2**20)
    producer.observe({"x": 0})
    producer.flush()
    threads = [
        threading.Thread(target=lambda: [producer.observe({"x": n}) for n in range(5_000)])
        for _ in range(3)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert producer.close(None) == (15_001, 15_001, 0)
    assert [envelope["sequence"] for envelope in on_the_wire(site)[0]] == list(range(15_001))


def test_a_burst_before_the_brokers_first_answer_loses_nothing(site, monkeypatch):
    write = EnvelopeWriter.write

    def write_slowly(*arguments):
        time.sleep(0.2)  # a new Kafka client takes longer than this to connect
        write(*arguments)

    monkeypatch.setattr(EnvelopeWriter, "write", write_slowly)
    producer = site.producer(MONITOR, numeric=["x"], buffer_bytes=2**20)
    for n in range(4_000):
        producer.observe({"x": n})
    assert producer.close(None) == (4_000, 4_000, 0)


def test_a_dead_broker_neither_blocks_nor_raises_and_drops_are_counted(tmp_path):
    settings = Settings(home=tmp_path, kafka=f"127.0.0.1:{free_port()}")
    producer = Producer(MONITOR, numeric=["x"], settings=settings, buffer_bytes=10_000)
    for n in range(1_000):
        producer.observe({"x": n})
    producer.observe_batch({"x": np.arange(500)})
    assert producer.counts.dropped > 1_400
    assert producer.close(timeout=0.1) == (1_500, 0, 1_500)


def test_a_call_that_cannot_be_used_is_counted_and_shows_as_a_gap(site):
    with site.producer(MONITOR, numeric=["x"]) as producer:
        producer.observe(42)
        producer.observe({"x": 1}, time="yesterday")
        producer.observe({"x": 1})
    envelopes, heartbeats, _ = on_the_wire(site)
    assert (producer.counts, envelopes[0]["sequence"], heartbeats[-1]["count"]) == ((3, 1, 2), 2, 3)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_takes_a_new_id_and_repeats_nothing(any_site):
    with any_site.producer(MONITOR, numeric=["x"]) as producer:
        producer.observe({"x": 1})
        child = multiprocessing.get_context("fork").Process(
            target=producer.observe, args=[{"x": 2}]
        )
        child.start()
        child.join(60)
        producer.observe({"x": 3})
    sent = {
        e["numeric"]["x"]: (e["producer_id"], e["sequence"])
        for e in on_the_wire(any_site, producers=2)[0]
    }
    assert child.exitcode == 0
    assert [sent[x][1] for x in (1, 2, 3)] == [0, 0, 1]
    assert sent[1][0] == sent[3][0] != sent[2][0]


def test_it_closes_at_exit_and_imports_no_scipy_or_sqlalchemy(real_site):
    real_site.publish(payments(100), policy())
    code = (
        f"import sys, driftseal; p = driftseal.Producer({MONITOR!r});"
        "p.observe({'amount': 1}); p.flush();"
        "assert not {'scipy', 'sqlalchemy', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], env=real_site.environment, check=True, timeout=60)
    assert len(on_the_wire(real_site)[0]) == 1


HOST = """
import os, signal, subprocess, sys, threading, time
from driftseal import Producer

def start():
    producer = Producer("fraud/checkout", numeric=["x"])
    producer.observe({"x": 1})

def end_by_default_action(*_):
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    os.kill(os.getpid(), signal.SIGTERM)

def handle(handler):
    signal.signal(signal.SIGTERM, handler)

def terminate():
    os.kill(os.getpid(), signal.SIGTERM)

def chain(then):
    def handler(number, frame):
        if callable(previous):
            previous(number, frame)
        then()

    previous = signal.signal(signal.SIGTERM, handler)
"""
ENDINGS = {
    "no handler": "start(); terminate()",
    "a handler set before": "handle(end_by_default_action); start(); terminate()",
    "a handler set after": "start(); handle(end_by_default_action); terminate()",
    "a handler that drains first": (
        "handle(lambda *_: None); start(); terminate(); end_by_default_action()"
    ),
    "a handler that chains first": "start(); chain(end_by_default_action); terminate()",
    "a handler that puts ours back": (
        "start(); ours = signal.signal(signal.SIGTERM, lambda *_: None); terminate();"
        "handle(ours); terminate()"
    ),
    "a producer from another thread": (
        "thread = threading.Thread(target=start); thread.start(); thread.join();"
        "time.sleep(0.1); terminate()"
    ),
}


def run_host(site, code):
    command = [sys.executable, "-c", HOST + code]
    return subprocess.run(command, env=os.environ | site.environment, timeout=60).returncode


@pytest.mark.parametrize("ending", ENDINGS)
def test_it_closes_before_sigterm_ends_its_host(site, ending):
    assert run_host(site, ENDINGS[ending] + "; time.sleep(20)") == -signal.SIGTERM
    assert len(on_the_wire(site)[0]) == 1


def test_sigterm_still_reaches_a_host_that_goes_on_and_its_children(site):
    code = """
seen = []
def note(*_):
    seen.append(1)

handle(note)
start()
terminate()
signal.raise_signal(signal.SIGTERM)
assert len(seen) == 2
assert not signal.pthread_sigmask(signal.SIG_BLOCK, [])
child = subprocess.Popen(["sleep", "20"])
child.terminate()
assert child.wait() == -signal.SIGTERM
if not os.fork():
    os._exit(0 if signal.getsignal(signal.SIGTERM) is note else 1)
assert os.wait()[1] == 0
"""
    assert run_host(site, code) == 0
    assert len(on_the_wire(site)[0]) == 1


@pytest.mark.parametrize("earlier_handlers", [0, 1])
def test_a_host_that_chains_sigterm_handlers_finishes_its_own_shutdown(site, earlier_handlers):
    code = f"""
seen = []
if {earlier_handlers}:
    handle(lambda *_: seen.append("earlier"))
producer = Producer("fraud/checkout", numeric=["x"])
chain(lambda: seen.append("later"))
for _ in range(2):
    signal.raise_signal(signal.SIGTERM)
    producer.observe({{"x": 1}})
assert (seen.count("earlier"), seen.count("later")) == (2 * {earlier_handlers}, 2)
"""
    assert run_host(site, code) == 0
    assert len(on_the_wire(site)[0]) == 2


SLOW_BROKER = """
from driftseal.contracts.avro import HEARTBEAT
from driftseal.contracts.settings import Settings
from driftseal.infra import broker

class SlowLog:
    "Calls `delay` before it writes a closing heartbeat."

    def __init__(self, delay):
        self.log = broker.connect(Settings.load())
        self.topics = self.log.topics
        self.delay = delay

    def writer(self, patience):
        self.real_writer = self.log.writer(patience)
        return self

    def send(self, topic, key, records):
        if records[-1].startswith(HEARTBEAT.header):
            [heartbeat] = HEARTBEAT.decode_batch(records[-1:])[0].to_pylist()
            if heartbeat["closing"]:
                self.delay()
        self.real_writer.send(topic, key, records)

    def flush(self):
        self.real_writer.flush()

def start_slow(delay):
    producer = Producer("fraud/checkout", numeric=["x"], log=SlowLog(delay))
    producer.observe({"x": 1})
    return producer
"""
EXIT_CODES = {"terminate(); time.sleep(20)": -signal.SIGTERM, "sys.exit()": 0}


@pytest.mark.parametrize("ending", EXIT_CODES, ids=["sigterm", "exit"])
def test_producers_drain_side_by_side(site, ending):
    code = """
all_are_closing = threading.Barrier(4, timeout=8)
for _ in range(4):
    start_slow(all_are_closing.wait)
"""
    assert run_host(site, SLOW_BROKER + code + ending) == EXIT_CODES[ending]
    assert len(on_the_wire(site, producers=4)[0]) == 4


@pytest.mark.parametrize("ending", EXIT_CODES, ids=["sigterm", "exit"])
def test_producers_with_a_silent_broker_end_within_one_grace_period(site, ending):
    code = """
from driftseal_client.sending import pipeline

pipeline.CLOSING_SECONDS = 1
never = threading.Event()
for _ in range(25):
    start_slow(never.wait)
signal.alarm(20)  # stands in for Kubernetes' SIGKILL
"""
    assert run_host(site, SLOW_BROKER + code + ending) == EXIT_CODES[ending]


@pytest.mark.parametrize(
    ("handler", "exit_code"),
    [("signal.SIG_DFL", -signal.SIGTERM), ("lambda *_: sys.exit(3)", 3)],
    ids=["default action", "a handler that exits"],
)
def test_sigterm_during_close_lets_the_producer_drain(site, handler, exit_code):
    code = f"""
def interrupt():
    time.sleep(0.2)
    signal.pthread_kill(threading.main_thread().ident, signal.SIGTERM)
    time.sleep(1)

handle({handler})
start_slow(interrupt).close()
time.sleep(20)
"""
    assert run_host(site, SLOW_BROKER + code) == exit_code
    assert len(on_the_wire(site)[0]) == 1


def test_set_up_mistakes_are_raised_at_once(site):
    with pytest.raises(BadInput, match="not a monitor name"):
        site.producer("../up", numeric=["x"])


def test_names_revisions_and_undeclared_values_are_taken_as_a_table_would_take_them(site):
    prompt = np.zeros(100_000)
    held = weakref.ref(prompt)
    with site.producer(MONITOR, numeric="age", model_revision=3, extractor=0) as producer:
        producer.observe({" Age": 41, "prompt": prompt, 7: 7}, embedding=[1.0])
        del prompt
        assert held() is None
        producer.observe({"AGE": 1, "age": 42})
    first, second = on_the_wire(site)[0]
    assert (first["numeric"], second["numeric"]) == ({"age": 41}, {"age": 42})
    assert (first["model_revision"], first["embedding"]["extractor"]) == ("3", "0")


def test_times_come_in_the_usual_forms(site, caplog):
    seconds = 1_772_323_200
    forms = [seconds * unit for unit in (1, 1.0, 10**3, 10**6, 10**9)]
    forms += [
        "2026-03-01T00:00:00Z",
        "2026-03-01T01:00+01:00",
        np.datetime64("2026-03-01T00:00", "ns"),
    ]
    with site.producer(MONITOR, numeric=[]) as producer:
        for form in [*forms, float("nan"), np.datetime64("NaT"), "MARKER"]:
            producer.observe(time=form)
    times = [envelope["event_time"] for envelope in on_the_wire(site)[0]]
    assert times == [times[0]] * len(forms)
    assert producer.counts.dropped == 3
    assert caplog.text.count("could not be used") == 1
    assert "MARKER" not in caplog.text


def test_a_batch_is_copied_from_the_servers_buffer(site):
    vectors = np.ones((3, 4), np.float32)
    with site.producer(MONITOR, numeric=[]) as producer, no_fork:  # which holds the sender back
        producer.observe_batch({"v": vectors}, embedding="v")
        vectors[:] = 0
    assert {envelope["embedding"]["vector"] for envelope in on_the_wire(site)[0]} == {
        np.ones(4, "<f4").tobytes()
    }


@pytest.mark.parametrize(
    ("clock", "send", "is_warned"),
    [
        ("event", lambda producer: producer.observe_batch({"amount": [1], "ts": [9]}), True),
        ("event", lambda producer: producer.observe({"amount": 1}), True),
        ("event", lambda producer: producer.observe_batch(payments(3, hour=0)), False),
        ("wall", lambda producer: producer.observe({"amount": 1}), False),
    ],
)
def test_rows_without_a_time_are_warned_of_on_the_event_clock(site, caplog, clock, send, is_warned):
    site.publish(payments(100), policy({"clock": clock}))
    with site.producer(MONITOR) as producer:
        send(producer)
    assert producer.counts.delivered == producer.counts.observed > 0
    assert ("came without a time" in caplog.text) == is_warned


def test_a_ragged_dict_is_refused_with_both_lengths(site):
    ragged = {"ts": [1, 2, 3], "amount": [1, 2]}
    cause = "'amount' has 2, but 'ts' has 3"
    with site.producer(MONITOR, policy()) as producer, pytest.raises(BadInput, match=cause):
        producer.observe_batch(ragged)
