"""Other ways to do the assembler's job. Each prints the CPU seconds from its first record to its
last file.

Run by `tests.benchmarks.assembler`, Quix Streams with its own interpreter, so this file imports
nothing of ours.
"""

import hashlib
import io
import json
import sys
import tempfile
import time
import uuid
from pathlib import Path

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
from confluent_kafka import Consumer

SCHEMA = fastavro.schema.load_schema(Path(__file__).parents[3] / "schemas/envelope.avsc")
SMALLEST_ENVELOPE = 200  # heartbeats and ticks are shorter, and the policy record is not read


def read(value):
    return fastavro.schemaless_reader(io.BytesIO(value[10:]), SCHEMA)


def seal(records, folder):
    rows = [
        {"id": r["id"], "label": r["output"]["label"], **r["numeric"], **r["categorical"]}
        for r in records
    ]
    path = Path(folder, uuid.uuid4().hex)
    pq.write_table(pa.Table.from_pylist(rows), path, compression="lz4", use_dictionary=False)
    return hashlib.sha256(path.read_bytes()).hexdigest()


def is_envelope(value):
    return SMALLEST_ENVELOPE < len(value) < 1_000


def polls(address, topic):
    options = {
        "group.id": uuid.uuid4().hex,
        "auto.offset.reset": "earliest",
        "fetch.queue.backoff.ms": 10,
    }
    consumer = Consumer({"bootstrap.servers": address, **options})
    consumer.subscribe([topic])
    while True:
        if messages := consumer.consume(10_000, 0.05):
            yield [message.value() for message in messages]


def bare(address, topic, total, folder):
    """Only consumes: the limit for any Python consumer."""
    seen, started = 0, time.process_time()
    for values in polls(address, topic):
        seen += len(values)
        if seen >= total:
            return time.process_time() - started
    raise AssertionError


def plain(address, topic, total, folder):
    """confluent-kafka, fastavro, then Arrow."""
    window, hour, sealed, started = [], None, 0, time.process_time()
    for values in polls(address, topic):
        for record in map(read, filter(is_envelope, values)):
            if window and record["event_time"].hour != hour:
                seal(window, folder)
                sealed, window = sealed + len(window), []
                if sealed >= total:
                    return time.process_time() - started
            hour = record["event_time"].hour
            window.append(record)
    raise AssertionError


def quix(address, topic, total, folder):
    """A tumbling window that collects its rows, with no changelog topic."""
    from quixstreams import Application

    options = {
        "auto_offset_reset": "earliest",
        "use_changelog_topics": False,
        "loglevel": "WARNING",
    }
    application = Application(address, consumer_group=uuid.uuid4().hex, state_dir=folder, **options)
    sealed = 0

    def close(window):
        nonlocal sealed
        seal(window["value"], folder)
        sealed += len(window["value"])
        if sealed >= total:
            spent.append(time.process_time() - started)
            application.stop()

    frame = application.dataframe(
        application.topic(topic, value_deserializer="bytes", key_deserializer="bytes")
    )
    frame = frame.filter(is_envelope).apply(read)
    frame = frame.set_timestamp(
        lambda record, *_: int(record.pop("event_time").timestamp() * 1_000)
    )
    frame.tumbling_window(3_600_000).collect().final().update(close)
    spent, started = [], time.process_time()
    application.run()
    return spent[0]


if __name__ == "__main__":
    name, address, topic, total = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        pa.array([0])  # Arrow imports pandas on first use, which is no part of the job
        print(json.dumps(globals()[name](address, topic, int(total), folder)))
