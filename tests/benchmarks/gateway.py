"""Rows a second through a gateway held to one core, in batches of 500 with 25 features, on real
Kafka and Postgres.
"""

import json
import os
import re
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime

import httpx2

from tests.benchmarks.traffic import publish_monitors, responses, servers
from tests.support.gateway import ENVELOPES, token
from tests.support.machine import eventually, free_port
from tests.support.samples import MONITOR

BATCH, BATCHES, CONNECTIONS = 500, 200, 4


def bodies(count, timed, as_lines):
    rows = [{"label": row.pop("label"), "features": row} for row in responses(BATCH, 1).to_pylist()]
    fields = {"time": datetime.now(UTC).isoformat()} if timed else {}
    lines = [json.dumps({"id": f"BATCH-{at}"} | fields | row) for at, row in enumerate(rows)]
    text = "\n".join(lines) if as_lines else f"[{','.join(lines)}]"
    return [text.replace("BATCH", uuid.uuid4().hex).encode() for _ in range(count)]


def measure(client, cpu_seconds, timed=True, as_lines=False):
    def post(body):
        kind = {"Content-Type": "application/x-ndjson" if as_lines else "application/json"}
        return (
            client.post(ENVELOPES, content=body, headers=kind).raise_for_status().json()["accepted"]
        )

    with ThreadPoolExecutor(CONNECTIONS) as pool:
        sum(pool.map(post, bodies(2 * CONNECTIONS, timed, as_lines)))
        ready = bodies(BATCHES, timed, as_lines)
        cpu, started = cpu_seconds(), time.perf_counter()
        accepted = sum(pool.map(post, ready))
        seconds, cpu = time.perf_counter() - started, cpu_seconds() - cpu
    assert accepted == BATCH * BATCHES
    return {
        "rows_per_second": round(accepted / seconds),
        "rows_per_cpu_second": round(accepted / cpu),
    }


def main():
    with servers() as new_site:
        site, port, metrics_port = new_site(), free_port(), free_port()
        publish_monitors(site, [MONITOR], responses(1_000), clock="wall")
        site.environment |= {
            "DRIFTSEAL_GATEWAY_PORT": str(port),
            "DRIFTSEAL_METRICS_PORT": str(metrics_port),
        }
        headers = {"Authorization": f"Bearer {token(site)['token']}"}
        client = httpx2.Client(
            base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=120, trust_env=False
        )

        def cpu_seconds():
            text = client.get(f"http://127.0.0.1:{metrics_port}/metrics").text
            return float(re.search(r"^process_cpu_seconds_total (.*)", text, re.MULTILINE)[1])

        def is_ready():
            with suppress(httpx2.TransportError):
                return client.get(f"http://127.0.0.1:{metrics_port}/readyz").is_success

        with site.processes("gateway") as started:
            os.sched_setaffinity(
                started["gateway"].pid, {min(os.sched_getaffinity(0))}
            )  # before it starts threads
            eventually(is_ready)
            figures = {
                "array": measure(client, cpu_seconds),
                "lines": measure(client, cpu_seconds, as_lines=True),
                "array_without_times": measure(client, cpu_seconds, timed=False),
            }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
