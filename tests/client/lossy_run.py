"""Clients send through two gateways that are killed in turn, behind proxies that lose replies.

    python -m tests.client.lossy_run [RESPONSES]

It starts Kafka and Postgres on loopback. The windows' files are then read without Driftseal, and
compared with what was observed.
"""

import json
import os
import random
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack, contextmanager

import numpy as np
import pyarrow.parquet as pq

from driftseal_client import Producer
from tests.benchmarks.traffic import servers
from tests.faults.ledger import documents
from tests.simulation.model import instant
from tests.support.gateway import token
from tests.support.machine import eventually, free_port, is_listening
from tests.support.proxy import proxy
from tests.support.samples import payments, policy

MONITOR = "checkout"  # with no slash, its folder has its name
LOST_REPLIES = 0.1
LOST_REQUESTS = 0.03
BURST = 100


class Gateway:
    def __init__(self, site):
        self.site = site
        self.port = free_port()
        self.process = None

    def start(self):
        environment = (
            os.environ | self.site.environment | {"DRIFTSEAL_GATEWAY_PORT": str(self.port)}
        )
        command = [sys.executable, "-m", "driftseal", "serve", "gateway"]
        self.process = subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL)

    def wait(self):
        eventually(lambda: is_listening(self.port))

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()


class Faults:
    def __init__(self, gateways, seconds_between_kills):
        self.counts = Counter()
        self._gateways = gateways
        self._pause = seconds_between_kills
        self._random = random.Random(0)
        self._stopped = threading.Event()

    def spoil(self, request):
        luck = self._random.random()
        if luck < LOST_REQUESTS:
            self.counts["lost_requests"] += 1
            return None
        reply = request.forward()
        if luck > 1 - LOST_REPLIES:
            self.counts["lost_replies"] += 1
            return None
        return reply

    @contextmanager
    def killing(self):
        killer = threading.Thread(target=self._kill_in_turn)
        killer.start()
        try:
            yield
        finally:
            self._stopped.set()
            killer.join()

    def _kill_in_turn(self):
        """Both, which is an outage; then one; then the other."""
        first, second = self._gateways
        turns = [[first, second], [first], [second]]
        while not self._stopped.wait(self._pause):
            victims = turns[0]
            turns = [*turns[1:], victims]
            for gateway in victims:
                gateway.kill()
                gateway.start()
                self.counts["kills"] += 1
            for gateway in victims:
                gateway.wait()


def observe(producers, responses, rate):
    """Returns the responses' event times. Each has its place among them as its id."""
    times = np.zeros(responses, np.int64)
    started = time.monotonic()
    for number in range(responses):
        if number % BURST == 0:
            time.sleep(max(0, started + number / rate - time.monotonic()))
        moment = time.time_ns() // 1_000
        times[number] = moment
        producer = producers[number % len(producers)]
        producer.observe({"amount": number, "region": "eu"}, id=number, time=moment)
    return times


def play(site, responses, rate, seconds_between_kills):
    site.publish(
        payments(200), policy({"clock": "wall", "length": "2s", "grace": "2s"}, monitor=MONITOR)
    )
    secret = token(site, monitor=MONITOR)["token"]
    gateways = [Gateway(site), Gateway(site)]
    faults = Faults(gateways, seconds_between_kills)
    with ExitStack() as stack:
        stack.enter_context(site.processes("assembler", "findings"))
        for gateway in gateways:
            stack.callback(gateway.kill)
            gateway.start()
        for gateway in gateways:
            gateway.wait()
        urls = [stack.enter_context(proxy(each.port, faults.spoil)).url for each in gateways]
        # The last has room for three seconds of its share, so that an outage makes it drop.
        producers = [
            Producer(MONITOR, url=urls, token=secret),
            Producer(MONITOR, url=urls[::-1], token=secret),
            Producer(MONITOR, url=urls, token=secret, buffer_bytes=rate * 400),
        ]
        with faults.killing():
            times = observe(producers, responses, rate)
        counts = [producer.close(120) for producer in producers]
        dropped = sum(each.dropped for each in counts)

        def settled():
            status = site.status(MONITOR) or {}
            is_whole = status.get("stored", 0) + status.get("lost", 0) >= responses
            return status if is_whole and not status["open"] else time.sleep(1)

        status = eventually(settled)
    figures = check(site, times)
    assert figures["stored"] == status["stored"] == responses - dropped, (figures, status, counts)
    assert (status["lost"], status["too_late"], status["rejected"]) == (dropped, 0, {}), status
    return figures | faults.counts | {"lost": status["lost"], "duplicate": status["duplicate"]}


def check(site, times):
    """Every revision that is PROVEN must be whole, and not only the newest."""
    newest = {}
    for manifest in documents(site, MONITOR, "manifests"):
        edges = [instant(manifest["window"][edge]) for edge in ("start", "end")]
        observed = np.arange(*times.searchsorted(edges))
        stored = stored_ids(site, manifest)
        completeness = manifest["attestation"]["completeness"]
        assert len(np.unique(stored)) == len(stored), "a response is stored twice"
        assert np.isin(stored, observed).all(), "a response is in the wrong window"
        assert completeness != "PROVEN" or len(stored) == len(observed), "a lossy window is PROVEN"
        newest[edges[0]] = (completeness, len(stored), len(observed))
    figures = Counter()
    for completeness, stored, observed in newest.values():
        assert stored == observed or completeness == "INCOMPLETE"
        figures["stored"] += stored
        figures[completeness] += observed > 0
        figures["lossy_windows"] += stored < observed
    return dict(figures)


def stored_ids(site, manifest):
    evidence = site.settings.home / "evidence"
    tables = [pq.ParquetFile(evidence / file["path"]).read(["id"]) for file in manifest["files"]]
    return np.concatenate([[], *(table["id"].cast("int64").to_numpy() for table in tables)])


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
    with servers() as new_site:
        print(json.dumps(play(new_site(), count, rate=10_000, seconds_between_kills=6)))
