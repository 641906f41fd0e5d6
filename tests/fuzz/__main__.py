"""`python -m tests.fuzz [BATCHES]` fuzzes the decoders, native code included, and prints one JSON object.

The process caps its own memory and its time for each batch, so a runaway allocation or a hang ends it.
"""

import io
import json
import random
import resource
import signal
import sys
import time
from collections import Counter
from pathlib import Path

import fastavro
import numpy as np

from driftseal.contracts.avro import ACTIVATION, ENVELOPE, HEADER_BYTES, HEARTBEAT, TICK
from driftseal.contracts.time import SECOND
from tests.fuzz.records import damaged, value_of
from tests.simulation.history import History
from tests.simulation.stage import TOPICS, Stage, activation
from tests.support.samples import MONITOR, START, window_rules

SPARE_BYTES, CPU_SECONDS_PER_BATCH, RECORDS = 2**30, 5, 40


def plain(value):
    """The same from Arrow as from fastavro: NaN equals itself, and of a map's repeated keys the last counts."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()} or []
    if isinstance(value, list):
        return plain(dict(value)) if value and isinstance(value[0], tuple) else list(map(plain, value))
    return repr(value) if isinstance(value, float) else value


def oracle(schema, body):
    stream = io.BytesIO(body)
    try:
        record = fastavro.schemaless_reader(stream, schema)
    except (EOFError, ValueError, IndexError, OverflowError, MemoryError):
        return None
    return record if stream.tell() == len(body) else None


def fuzz_decoder(kind, schema, draw, totals):
    records = [value_of(schema, draw) for _ in range(RECORDS)]
    for record in records:
        if draw.random() < 0.7:  # so that it gets as far as a window
            record |= {"monitor": MONITOR, "event_time": START + draw.randrange(20) * SECOND}
    bodies = [kind.encode(record)[HEADER_BYTES:] for record in records]
    harmed = set(draw.sample(range(RECORDS), draw.choice([1, 10, 30])))
    bodies = [damaged(body, draw.choice(bodies), draw) if at in harmed else body for at, body in enumerate(bodies)]
    values = [kind.header + body for body in bodies]

    batch, undecodable = kind.decode_batch(values)
    assert harmed.issuperset(undecodable), "a bad record cost its batch another"
    decoded = dict(zip(sorted(set(range(RECORDS)) - set(undecodable)), batch.to_pylist(), strict=True))
    for at, record in decoded.items():
        assert plain(record) == plain(oracle(schema, bodies[at])), f"fastavro reads {bodies[at].hex()} otherwise"
    totals.update(records=RECORDS, damaged=len(harmed), refused=len(undecodable), same_as_fastavro=len(decoded))
    return values


def fuzz_assembler(values, totals):
    """Whatever decodes must not stop a partition either."""
    stage = Stage(History(0))
    stage.values = [
        activation(1, tuple(window_rules(length="5s", clock="wall", producer_timeout="2s").items())),
        *values,
    ]
    stage.values += [TICK] * 5
    stage.times = START + np.maximum(0, np.arange(len(stage.values)) - len(values)) * 20 * SECOND
    stage.run_calmly(records_per_checkpoint=len(values) + 2)
    totals["windows_sealed"] += len(stage.published[TOPICS.windows])


def main(batches):
    kinds = [ENVELOPE] * 8 + [HEARTBEAT] * 1 + [ACTIVATION]
    schemas = {kind: json.loads(fastavro.schema.to_parsing_canonical_form(kind.schema)) for kind in kinds}
    totals, slowest, values = Counter(), 0.0, []
    for seed in range(batches):
        started, kind = time.process_time(), kinds[seed % len(kinds)]
        if seed == len(kinds):  # every library has loaded
            mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (mapped + SPARE_BYTES,) * 2)
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS_PER_BATCH if seed >= len(kinds) else 0)
        values += fuzz_decoder(kind, schemas[kind], random.Random(seed), totals)
        if kind is ACTIVATION:
            fuzz_assembler(values, totals)
            values = []
        slowest = max(slowest, time.process_time() - started) if seed >= len(kinds) else 0
    signal.setitimer(signal.ITIMER_PROF, 0)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1_024
    print(json.dumps(totals | Counter(slowest_batch_ms=round(slowest * 1_000), peak_megabytes=peak)))


main(int(sys.argv[1]) if sys.argv[1:] else 5_000)
