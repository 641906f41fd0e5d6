"""The assembler's peak memory and CPU time, at a load and at ten times that load. Each runs in a
process of its own.

The log is simulated, with one partition. The store is a real folder. Making the traffic is not
timed.
"""

import json
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa

from driftseal.assembler import Assembler
from driftseal.contracts.avro import ACTIVATION, ENVELOPE, HEARTBEAT, TICK
from driftseal.contracts.time import SECOND, to_datetime
from driftseal.infra.broker import Batch
from driftseal.infra.evidence import Archive, sign
from driftseal.infra.evidence.documents import PublishedPolicy
from driftseal.infra.evidence.store import FolderStore
from driftseal.policy import Policy
from driftseal.rows import layout
from driftseal.rows.to_envelopes import to_envelopes
from driftseal.runtime.process import tune, tune_for_services
from tests.simulation.stage import SIGNERS, TOPICS, TRUST
from tests.support.samples import HOUR, START, policy

FEATURES = [f"feature_{number}" for number in range(25)]
POLL = 10_000
# Monitors, steps, and rows for each monitor in each step.
LOADS = {
    "500 monitors": (500, 60, 5),
    "5,000 monitors": (5_000, 60, 5),
    "a window of 1 million rows": (1, 100, 10_000),
    "a window of 10 million rows": (1, 1_000, 10_000),
}


def activation(monitor):
    features = policy()["input"] | {
        "numeric_features": FEATURES,
        "categorical_features": [],
        "categories": {},
    }
    content = Policy.parse(policy({"clock": "wall"}, monitor=monitor, input=features, output=None))
    signed = sign(
        PublishedPolicy(policy=content, baseline="0" * 64, issued_at=to_datetime(START)),
        SIGNERS["policy"],
    )
    return ACTIVATION.encode({"monitor": monitor, "policy": signed.data.decode()})


def traffic(monitors, steps, rows):
    """Each second's records. Ids are random, which is the hardest order to sort."""
    names, random = [f"monitor-{number}" for number in range(monitors)], np.random.default_rng(0)
    yield START + SECOND, list(map(activation, names))
    count = monitors * rows
    features = {layout.numeric(name): random.normal(size=count) for name in FEATURES}
    for step in range(steps):
        now, sequences = (
            START + (step + 2) * SECOND,
            pa.array(np.tile(np.arange(rows), monitors) + step * rows),
        )
        ids, times = (
            pa.array(random.integers(2**62, size=count)),
            pa.repeat(pa.scalar(now, layout.TIMESTAMP), count),
        )
        table = pa.table({layout.ID: ids.cast(pa.string()), layout.EVENT_TIME: times} | features)
        batch = to_envelopes(table, "", "producer", sequences)
        yield (
            now,
            ENVELOPE.encode_batch(batch.set_column(1, "monitor", pa.array(np.repeat(names, rows)))),
        )
    beat = {
        "producer_id": "producer",
        "time": START + HOUR,
        "count": steps * rows,
        "since": 0,
        "closing": True,
    }
    yield START + HOUR, [*(HEARTBEAT.encode(beat | {"monitor": name}) for name in names), TICK]


class SimulatedLog:
    topics = TOPICS

    def __init__(self, seconds):
        self._polls = (
            (at, values[n : n + POLL])
            for at, values in seconds
            for n in range(0, len(values), POLL)
        )
        self._offset, self.own_time, self.drained = 0, 0.0, False

    def reader(self, *_, **__):
        return self

    writer = reader

    def send(self, *_):
        """Nobody reads what the assembler publishes."""

    flush = commit = send

    def poll(self, _):
        started = time.process_time()
        at, values = next(self._polls, (0, []))
        offsets, self._offset, self.drained = (
            np.arange(len(values)) + self._offset,
            self._offset + len(values),
            not values,
        )
        self.own_time += time.process_time() - started
        return (
            [Batch("", 0, offsets, np.full(len(values), at), [None] * len(values), values)]
            if values
            else []
        )


def measure(monitors, steps, rows):
    with tempfile.TemporaryDirectory() as folder:
        archive, log = (
            Archive(FolderStore(Path(folder)), TRUST),
            SimulatedLog(traffic(monitors, steps, rows)),
        )
        archive.fix_partition_count(1)
        assembler, started, checkpoint = (
            Assembler(log, archive, SIGNERS["assembler"]),
            time.process_time(),
            0,
        )
        assembler.take(0)
        while not log.drained:
            assembler.turn()
            checkpoint = max(
                [checkpoint, *(path.stat().st_size for path in Path(folder).glob("*/0/states/*"))]
            )
        seconds = time.process_time() - started - log.own_time
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1_024
        stored = sum(
            signed.document.counts.stored
            for name in archive.monitors()
            for signed in archive.manifests(name)
        )
    assert stored == monitors * steps * rows
    return {
        "rows": stored,
        "cpu_seconds": round(seconds, 1),
        "peak_mb": peak // 10**6,
        "checkpoint_kb": checkpoint // 1_000,
    }


if __name__ == "__main__":
    tune_for_services(("assembler",))
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), tune, max_tasks_per_child=1
    ) as pool:
        print(
            json.dumps({name: pool.submit(measure, *load).result() for name, load in LOADS.items()})
        )
