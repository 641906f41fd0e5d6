"""Compares the sender's ledger with the Parquet files, the database and the findings topic.

Each is read without Driftseal.
"""

import json
from collections import Counter
from contextlib import closing

import numpy as np
import psycopg
import pyarrow.parquet as pq
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from tests.simulation.model import instant, payload


def documents(site, monitor, kind):
    folder = site.settings.home / "evidence" / "monitors" / monitor / kind
    return [json.loads(payload(path.read_bytes())) for path in sorted(folder.glob("[0-9]*.json"))]


def query(site, statement):
    with psycopg.connect(site.settings.database.get_secret_value()) as connection:
        return connection.execute(statement).fetchall()


def check_rows(site, monitor, times, acknowledged, deleted_before):
    newest = {
        manifest["window"]["start"]: manifest for manifest in documents(site, monitor, "manifests")
    }
    stored = np.zeros(len(times), int)
    incomplete = np.zeros(len(times), bool)
    for manifest in newest.values():
        start, end = times.searchsorted(
            [instant(manifest["window"][edge]) for edge in ("start", "end")]
        )
        incomplete[start:end] = manifest["attestation"]["completeness"] == "INCOMPLETE"
        for file in manifest["files"]:
            ids = pq.ParquetFile(site.settings.home / "evidence" / file["path"]).read(["id"])["id"]
            numbers = ids.cast("int64").to_numpy()
            assert ((start <= numbers) & (numbers < end)).all(), "a row is in the wrong window"
            np.add.at(stored, numbers, 1)

    numbers, partitions, offsets = acknowledged.T
    cut = deleted_before.get(int(partitions[0]), 0)
    missing = stored[numbers] == 0
    assert stored.max() == 1, "a row is counted twice"
    assert not (missing & (offsets >= cut)).any(), (
        f"{monitor}: an acknowledged envelope is unaccounted for"
    )
    assert incomplete[stored == 0].all(), f"{monitor}: a window lacks a row and is not INCOMPLETE"

    status = site.status(monitor)
    assert (status["stored"], status["too_late"], status["rejected"]) == (stored.sum(), 0, {}), (
        status
    )
    if cut:
        assert missing.any() and status["lost"] >= (stored == 0).sum(), status
    else:
        assert (status["received"], status["lost"]) == (len(numbers), (stored == 0).sum()), status
        assert (stored == 0).any() or not incomplete.any(), (
            f"{monitor}: a whole window is INCOMPLETE"
        )
    return Counter(
        acknowledged=len(numbers),
        stored=int(stored.sum()),
        sent_twice=len(numbers) - len(np.unique(numbers)),
        never_sent=len(times) - len(np.unique(numbers)),
        deleted_unread=int(missing.sum()),
    ) + Counter(manifest["attestation"]["completeness"] for manifest in newest.values())


def check_cases(site, monitors):
    events = {event["metadata"]["uid"]: event["unmapped"] for event in notifications(site)}
    changes = {uid for (uid,) in query(site, "SELECT uid FROM history")}
    assert changes <= events.keys(), "a notification is missing"
    opened = Counter(
        (e["monitor"], e["segment"], e["check"]) for e in events.values() if e["action"] == "opened"
    )
    assert opened == Counter(query(site, "SELECT monitor, segment, check_name FROM cases")), (
        "a case opened twice"
    )
    assert set(opened.values()) == {1}

    verdicts = [verdict for monitor in monitors for verdict in documents(site, monitor, "verdicts")]
    results = [
        (verdict["window"]["monitor"], result)
        for verdict in verdicts
        for result in verdict["results"]
    ]
    assert query(site, "SELECT sum(jsonb_array_length(results)) FROM verdicts") == [(len(results),)]
    assert not [result for _, result in results if result["control_status"] == "ERROR"]
    drifted = {
        (monitor, r["segment"], r["check"]) for monitor, r in results if r["finding_features"]
    }
    assert drifted == {("drifts", "all", "input")} and drifted <= opened.keys()
    return {"verdicts": len(verdicts), "cases": len(opened), "notifications": len(changes)}


def notifications(site):
    consumer = Consumer(
        {
            "bootstrap.servers": site.settings.kafka,
            "group.id": "ledger",
            "enable.partition.eof": True,
        }
    )
    topic = site.log.topics.findings
    unread = set(consumer.list_topics(topic, 30).topics[topic].partitions)
    consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in unread])
    while unread:
        message = consumer.poll(60)
        if message.error():
            unread.discard(message.partition())
        else:
            yield json.loads(message.value())
    consumer.close()


def log_start(site, partition):
    with closing(
        Consumer({"bootstrap.servers": site.settings.kafka, "group.id": "ledger"})
    ) as consumer:
        return consumer.get_watermark_offsets(
            TopicPartition(site.log.topics.envelopes, partition), 60
        )[0]
