"""One very large window that drifts: the peak memory of the evaluator and of `replay`, and the
wall seconds from a small monitor's closed window to its case while the large one is judged.

Traffic is simulated. The large window is written straight to the store, in files of the
assembler's size. The small monitor's rows go through the whole pipeline, on the same partition.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import psycopg
import pyarrow as pa

from driftseal.rows.vectors import with_extractor
from tests.benchmarks.traffic import publish_monitors, responses, servers
from tests.support.chain import Chain
from tests.support.machine import cpu_seconds, eventually
from tests.support.samples import HOUR, START

LARGE = "model/large"
SMALL = "model/small"
DIMENSIONS = 768
FILE_BYTES = 32 * 2**20
SMALL_ROWS = 1_000
CENTRES = np.random.default_rng(0).standard_normal((50, DIMENSIONS), np.float32)


def table_rows(count, seed, drifts):
    return responses(count, seed, shift=0.5 * drifts)


def vector_rows(count, seed, drifts):
    """Of 40 topics, or 50 if they drift."""
    random = np.random.default_rng(seed)
    topics = random.integers(50 if drifts else 40, size=count)
    vectors = CENTRES[topics] + random.standard_normal((count, DIMENSIONS), np.float32)
    return pa.table({"vector": with_extractor(vectors, "model/1")})


KINDS = {  # how to make rows, a row's bytes, the reference's rows, and the columns' roles
    "rows": (table_rows, 280, 20_000, {"output": "label"}),
    "vectors": (vector_rows, 4 * DIMENSIONS, 5_000, {"embedding": "vector"}),
}


def seal_large(site, kind, count):
    make, row_bytes, reference_rows, columns = KINDS[kind]
    publish_monitors(site, [LARGE], make(reference_rows, 0, drifts=False), **columns)
    step = FILE_BYTES // row_bytes
    chain = Chain(site, LARGE)
    starts = range(0, count, step)
    chain.seal(make(min(step, count - start), start + 1, drifts=True) for start in starts)
    return chain


class SmallMonitor:
    """Each of its windows drifts."""

    def __init__(self, producer, connection):
        self._producer = producer
        self._connection = connection
        self._hour = 0
        self._send()

    def seconds_to_case(self):
        self._hour += 1
        self._send()  # which closes the window before
        closed_at = time.monotonic()
        eventually(partial(self._has_case_until, START + self._hour * HOUR), 300)
        return time.monotonic() - closed_at

    def _send(self):
        rows = responses(SMALL_ROWS, self._hour + 1, shift=1)
        times = pa.array(START + self._hour * HOUR + np.arange(SMALL_ROWS))
        self._producer.observe_batch(rows.append_column("at", times), time="at")
        self._producer.flush()

    def _has_case_until(self, instant):
        query = "SELECT 1 FROM cases WHERE monitor = %s AND extract(epoch FROM until) >= %s"
        return self._connection.execute(query, [SMALL, instant // 10**6]).fetchone()


def peak_gigabytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return round(int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e9, 2)


def replay_peak_gigabytes(site):
    """Polled, because a child's `ru_maxrss` starts from its parent's."""
    with site.spawn("replay", "--monitor", LARGE, stdout=subprocess.DEVNULL) as process:
        peak = 0
        while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            with suppress(TypeError):  # it has just ended
                peak = peak_gigabytes(process)
            time.sleep(0.02)
    assert process.returncode == 0
    return peak


def measure(site, kind, count):
    large = seal_large(site, kind, count)
    publish_monitors(site, [SMALL], responses(5_000))
    with (
        site.processes("assembler", "evaluator", "findings") as processes,
        site.producer(SMALL) as producer,
        psycopg.connect(site.environment["DRIFTSEAL_DATABASE"], autocommit=True) as connection,
    ):
        small = SmallMonitor(producer, connection)
        small.seconds_to_case()  # start-up is not timed
        alone = small.seconds_to_case()
        large.announce()
        started = time.monotonic()
        beside = []
        while not large.is_judged(0):
            assert time.monotonic() - started < 600
            beside.append(small.seconds_to_case())
            time.sleep(0.5)
        figures = {
            "evaluator_peak_gb": peak_gigabytes(processes["evaluator"]),
            "wall_seconds": round(time.monotonic() - started),
            "cpu_seconds": round(cpu_seconds(processes["evaluator"])),
        }
    assert any(result.finding_features for result in site.verdict(LARGE, 0).results)
    delays = {"alone": alone, "median": np.median(beside), "slowest": max(beside)}
    return figures | {
        "replay_peak_gb": replay_peak_gigabytes(site),
        "small_cases": len(beside),
        "seconds_to_small_case": {name: round(float(each), 2) for name, each in delays.items()},
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000_000, help="0 leaves tables out")
    parser.add_argument("--vectors", type=int, default=2_000_000, help="0 leaves vectors out")
    with servers() as new_site:
        for kind, count in vars(parser.parse_args()).items():
            if count:
                site = new_site()
                print(json.dumps({kind: count} | measure(site, kind, count)), flush=True)
                shutil.rmtree(site.folder)


if __name__ == "__main__":
    main()
