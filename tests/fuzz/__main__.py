"""`python -m tests.fuzz [BATCHES]` fuzzes the decoders, native code included, and prints JSON.

The process caps its own memory and time, so a runaway allocation or a hang ends it.
"""

import json
import random
import sys
import time
from collections import Counter

import numpy as np

from driftseal.contracts.avro import ACTIVATION, ENVELOPE, HEADER_BYTES, HEARTBEAT, TICK
from driftseal.contracts.time import SECOND
from tests.fuzz.caps import cap_memory, cap_time, peak_megabytes
from tests.fuzz.oracle import decode_and_compare, schema_of
from tests.fuzz.records import damaged, value_of
from tests.simulation.history import History
from tests.simulation.stage import TOPICS, Stage, activation
from tests.support.samples import MONITOR, START, window_rules

CPU_SECONDS_PER_BATCH = 5
RECORDS = 40


def fuzz_decoder(kind, draw, totals):
    records = [value_of(schema_of(kind), draw) for _ in range(RECORDS)]
    for record in records:
        if draw.random() < 0.7:  # so that it gets as far as a window
            record |= {"monitor": MONITOR, "event_time": START + draw.randrange(20) * SECOND}
    bodies = [kind.encode(record)[HEADER_BYTES:] for record in records]
    harmed = set(draw.sample(range(RECORDS), draw.choice([1, 10, 30])))
    bodies = [
        damaged(body, draw.choice(bodies), draw) if at in harmed else body
        for at, body in enumerate(bodies)
    ]
    values = [kind.header + body for body in bodies]

    undecodable = decode_and_compare(kind, values)
    assert harmed.issuperset(undecodable), "a bad record cost its batch another"
    refused = len(undecodable)
    totals.update(
        records=RECORDS, damaged=len(harmed), refused=refused, same_as_fastavro=RECORDS - refused
    )
    return values


def fuzz_assembler(values, totals):
    """Whatever decodes must not stop a partition either."""
    stage = Stage(History(0))
    rules = window_rules(length="5s", clock="wall", producer_timeout="2s")
    stage.values = [activation(1, tuple(rules.items())), *values, *[TICK] * 5]
    stage.times = START + np.maximum(0, np.arange(len(stage.values)) - len(values)) * 20 * SECOND
    stage.run_calmly(records_per_checkpoint=len(values) + 2)
    totals["windows_sealed"] += len(stage.published[TOPICS.windows])


def main(batches):
    kinds = [ENVELOPE] * 8 + [HEARTBEAT] * 1 + [ACTIVATION]
    totals = Counter()
    slowest = 0.0
    values = []
    for seed in range(batches):
        started = time.process_time()
        kind = kinds[seed % len(kinds)]
        if seed == len(kinds):  # every library has loaded
            cap_memory()
        cap_time(CPU_SECONDS_PER_BATCH if seed >= len(kinds) else 0)
        values += fuzz_decoder(kind, random.Random(seed), totals)
        if kind is ACTIVATION:
            fuzz_assembler(values, totals)
            values = []
        slowest = max(slowest, time.process_time() - started) if seed >= len(kinds) else 0
    cap_time(0)
    totals |= Counter(slowest_batch_ms=round(slowest * 1_000), peak_megabytes=peak_megabytes())
    print(json.dumps(totals))


main(int(sys.argv[1]) if sys.argv[1:] else 5_000)
