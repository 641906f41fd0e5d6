"""Microseconds of CPU a response, in the serving thread and in the whole process, on real Kafka."""

import io
import json
import time

import fastavro
from confluent_kafka import Producer

from driftseal.contracts.avro import ENVELOPE
from tests.benchmarks.traffic import CATEGORICAL, NUMERIC, responses, servers

ROWS, MONITOR = 100_000, "model/0"


def plain(site, rows):
    client = Producer(
        {
            "bootstrap.servers": site.settings.kafka,
            "enable.idempotence": True,
            "compression.type": "lz4",
        }
    )
    topic = site.log.topics.envelopes
    for sequence, row in enumerate(rows):
        envelope = {
            "id": f"0123456789abcdef0123-{sequence}",
            "monitor": MONITOR,
            "event_time": time.time_ns() // 1_000,
            "producer_id": "0123456789abcdef0123",
            "sequence": sequence,
            "numeric": {name: row[name] for name in NUMERIC},
            "categorical": {name: row[name] for name in CATEGORICAL},
            "output": {"outcome": "ANSWER", "label": row["label"]},
        }
        buffer = io.BytesIO()
        fastavro.schemaless_writer(buffer, ENVELOPE.schema, envelope)
        client.produce(topic, ENVELOPE.header + buffer.getvalue(), MONITOR)
    assert not client.flush()


def observe(site, rows):
    producer = site.producer(MONITOR, numeric=NUMERIC, categorical=CATEGORICAL)
    for row in rows:
        producer.observe(row, label=row["label"])
    assert producer.close(None).delivered == len(rows)


def observe_batch(site, table):
    producer = site.producer(MONITOR, numeric=NUMERIC, categorical=CATEGORICAL)
    producer.observe_batch(table, output="label")
    assert producer.close(None).delivered == len(table)


def cost(send, site, rows):
    send(site, rows[:1_000])
    thread, process = time.thread_time(), time.process_time()
    send(site, rows)
    spent = {
        "serving_thread": time.thread_time() - thread,
        "process": time.process_time() - process,
    }
    return {where: round(seconds / len(rows) * 1e6, 2) for where, seconds in spent.items()}


def main():
    table = responses(ROWS)
    with servers() as new_site:
        site, rows = new_site(), table.to_pylist()
        costs = {send.__name__: cost(send, site, rows) for send in (plain, observe)}
        costs["observe_batch"] = cost(observe_batch, site, table)
    times = {
        f"{name} {where}": round(costs["plain"][where] / costs[name][where], 1)
        for name, where in (
            ("observe", "serving_thread"),
            ("observe", "process"),
            ("observe_batch", "process"),
        )
    }
    return {"microseconds": costs, "times_cheaper_than_plain": times}


if __name__ == "__main__":
    print(json.dumps(main()))
