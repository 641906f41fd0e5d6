"""The loads of `tests.benchmarks.batch_records`. Each prints rows a CPU second, by stage.

It runs on today's source and on the release's, so it imports only what both have.
"""

import importlib.util
import json
import sys
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import httpx2
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tests.benchmarks import traffic
from tests.benchmarks.assembler import assemble
from tests.support.gateway import token
from tests.support.machine import cpu_seconds, eventually, free_port
from tests.support.samples import HOUR, START
from tests.support.site import Site

MONITOR = "model/0"
WINDOW_ROWS = 10_000
CLIENTS = 4
REQUEST_ROWS = 5_000  # as a busy client sends them
FLEET = 1_000


def timed_responses(count, window_rows=WINDOW_ROWS):
    times = START + np.arange(count) * (HOUR // window_rows)
    return traffic.responses(count, 1).append_column("at", pa.array(times, pa.timestamp("us")))


def tables(site, count):
    """From `observe_batch`, whose cost is that of its whole process."""
    traffic.publish_fleet(site, 1)
    table = timed_responses(count)
    names = {"numeric": traffic.NUMERIC, "categorical": traffic.CATEGORICAL}
    with site.producer(MONITOR, **names) as producer:
        started = time.process_time()
        for start in range(0, count, WINDOW_ROWS):
            part = table.slice(start, WINDOW_ROWS)
            producer.observe_batch(part, output="label", time="at", wait=True)
        assert producer.close(None).delivered == count
    seconds = time.process_time() - started
    return {"observe_batch": seconds, "assembler": assemble(site, [MONITOR], count // WINDOW_ROWS)}


def singles(site, count, monitors=1, window_rows=WINDOW_ROWS):
    names = traffic.publish_fleet(site, monitors)
    traffic.preload(site, names, count // monitors, window_rows)
    return {"assembler": assemble(site, names, count // monitors // window_rows)}


def fleet(site, count):
    """Single envelopes of many monitors, interleaved."""
    return singles(site, count, FLEET, count // FLEET)


def clients(site, count):
    """Several clients through one gateway. The release had no client, so its callers post rows."""
    traffic.publish_fleet(site, 1)
    port = free_port()
    site.environment |= {"DRIFTSEAL_GATEWAY_PORT": str(port), "DRIFTSEAL_GATEWAY_RATE": "9999999"}
    url = f"http://127.0.0.1:{port}"
    secret = token(site, monitor="model/*")["token"]
    has_client = importlib.util.find_spec("driftseal.gateway.batches")
    send = partial(observe_each if has_client else post_rows, url, secret)
    # One more window closes the release's last. It is sent, and not assembled.
    table = timed_responses(count + WINDOW_ROWS)

    def is_ready():
        with suppress(httpx2.TransportError):
            return httpx2.get(f"{url}/openapi.json", trust_env=False).is_success

    with site.processes("gateway") as processes:
        eventually(is_ready)
        send(table[:WINDOW_ROWS])  # so that every library has loaded
        started = cpu_seconds(processes["gateway"])
        send(table[WINDOW_ROWS:])
        seconds = cpu_seconds(processes["gateway"]) - started
    return {"gateway": seconds, "assembler": assemble(site, [MONITOR], count // WINDOW_ROWS)}


def requests_of(table):
    """Each request's rows, with their times in ISO 8601."""
    table = table.set_column(len(table.columns) - 1, "at", pc.strftime(table["at"], "%FT%TZ"))
    for start in range(0, len(table), REQUEST_ROWS):
        rows = table.slice(start, REQUEST_ROWS).to_pylist()
        yield [{"time": row.pop("at"), "label": row.pop("label"), "features": row} for row in rows]


def observe_each(url, secret, table):
    from driftseal_client import Producer

    producers = [Producer(MONITOR, url=url, token=secret) for _ in range(CLIENTS)]
    for number, rows in enumerate(requests_of(table)):
        producer = producers[number % CLIENTS]
        producer.flush(None)
        for row in rows:
            producer.observe(**row)
    assert sum(producer.close(None).delivered for producer in producers) == len(table)


def post_rows(url, secret, table):
    with httpx2.Client(base_url=url, timeout=120, trust_env=False) as client:
        for rows in requests_of(table):
            headers = {"Authorization": f"Bearer {secret}", "Idempotency-Key": str(rows[0]["time"])}
            reply = client.post(f"/v1/envelopes/{MONITOR}", json=rows, headers=headers)
            assert reply.json()["accepted"] == len(rows), reply.text[:200]


if __name__ == "__main__":
    load, count, kafka, database = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        site = Site(Path(folder), kafka, database).set_up(1)
        site.environment["DRIFTSEAL_METRICS_PORT"] = str(free_port())
        seconds = globals()[load](site, int(count))
    rates = {stage: round(int(count) / spent) for stage, spent in seconds.items()}
    print(json.dumps(rates | {"topic": site.log.topics.envelopes}))
