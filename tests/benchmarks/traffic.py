"""The pipeline benchmarks' simulated traffic, and the servers that it runs through."""

import tempfile
from contextlib import contextmanager
from itertools import chain, cycle
from pathlib import Path

import numpy as np
import pyarrow as pa

from driftseal import fit
from driftseal.contracts.avro import ENVELOPE, HEARTBEAT
from driftseal.contracts.columns import Columns
from driftseal.files.reference import read_reference
from driftseal.monitors.publish import publish
from driftseal.policy.suite import Suite
from driftseal.rows.frame import Frame
from driftseal.rows.layout import Layout
from driftseal.rows.normalise import normalise
from driftseal.rows.to_envelopes import to_envelopes
from driftseal.runtime.wiring import signing_as
from driftseal.suggest import Options, suggest
from tests.support.kafka import Kafka
from tests.support.postgres import Postgres
from tests.support.samples import HOUR, START
from tests.support.site import Site

NUMERIC, CATEGORICAL = [f"number_{n}" for n in range(20)], [f"category_{n}" for n in range(5)]
FAMILIES = 50
LEVELS = [f"level-{n}" for n in range(12)]


def responses(count, seed=0, shift=0.0):
    random = np.random.default_rng(seed)
    columns = {name: random.lognormal(shift, size=count) for name in NUMERIC}
    columns |= {
        name: pa.array(LEVELS).take(random.integers(len(LEVELS), size=count))
        for name in CATEGORICAL
    }
    return pa.table(
        columns | {"label": pa.array(["approve", "deny"]).take(random.integers(2, size=count))}
    )


@contextmanager
def servers():
    """Yields a function that makes a new site on real Kafka and Postgres."""
    with tempfile.TemporaryDirectory() as folder, Kafka(folder) as kafka, Postgres() as postgres:
        yield lambda partitions=1: Site(
            Path(tempfile.mkdtemp(dir=folder)), kafka.address, postgres.new_database()
        ).set_up(partitions)


def publish_monitors(site, names, reference, clock="event", window="1h", grace="0s", **columns):
    """The suggested policy, for each name."""
    options = Options(
        monitor=names[0], window=window, clock=clock, columns=columns or {"output": "label"}
    )
    content = suggest(read_reference(reference), options).policy.model_dump(exclude_none=True)
    content["window"]["grace"] = grace
    suite = fit(reference, content).suite
    log, archive, signer = signing_as("policy", site.settings)
    writer = log.writer()
    log.writer = lambda: writer
    for name in names:
        policy = suite.policy.model_copy(update={"monitor": name})
        publish(Suite(policy, suite.reference, suite.prepared), archive, signer, log)
    return suite.policy


def renamed(name, family):
    """Each family of monitors has feature names of its own, as long as the first family's."""
    return (
        name.replace("ber_", f"{family:03}_").replace("ory_", f"{family:03}_") if family else name
    )


def of_family(table, family):
    return table.rename_columns([renamed(name, family) for name in table.column_names])


def publish_fleet(site, monitors):
    """Returns their names."""
    names = [f"model/{n}" for n in range(monitors)]
    for family in range(min(monitors, FAMILIES)):
        publish_monitors(site, names[family::FAMILIES], of_family(responses(1_000), family))
    return names


def preload(site, names, rows_each, window_rows):
    """Fills the envelopes topic for a fleet, with the monitors' records interleaved as live traffic
    would be.
    """
    keep, numbers = Layout(tuple(NUMERIC), tuple(CATEGORICAL)), np.arange(rows_each)
    times = START + numbers * (HOUR // window_rows)
    table = responses(rows_each, 1).append_column("at", pa.array(times))
    table = table.append_column("id", pa.array([f"0123456789abcdef0123-{n:010}" for n in numbers]))
    rows = normalise(Frame.of(table), keep, Columns(id="id", time="at", output="label"))
    families = [of_family(rows, family) for family in range(FAMILIES)]
    records, stride = [], max(1, min(5_000, 100_000 // len(names)))

    def beats(start, stop):
        span = {"earliest": int(times[start]), "latest": int(times[stop - 1])} if stop else {}
        fields = {
            "producer_id": "p",
            "time": 0,
            "since": start,
            "count": stop,
            "closing": stop == rows_each,
        } | span
        return [
            (name, HEARTBEAT.encode({"monitor": name, "ordered": True} | fields)) for name in names
        ]

    records += beats(0, 0)
    for start in range(0, rows_each, stride):
        sequences = pa.array(numbers[start : start + stride])
        parts = zip(cycle(rows.slice(start, stride) for rows in families), names)
        encoded = [
            ENVELOPE.encode_batch(to_envelopes(part, name, "p", sequences)) for part, name in parts
        ]
        records += zip(cycle(names), chain.from_iterable(zip(*encoded, strict=True)))
        records += beats(start, start + len(sequences))
    writer, topic = site.log.writer(300), site.log.topics.envelopes
    for name, value in records:
        writer.send(topic, name, [value])
    writer.flush()
