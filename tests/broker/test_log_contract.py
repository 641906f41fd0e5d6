"""One suite for both logs."""

import uuid
from contextlib import closing

import pytest
from confluent_kafka import Producer

from driftseal.contracts.errors import Unavailable
from driftseal.contracts.settings import Settings
from driftseal.contracts.time import SECOND, now
from driftseal.infra import broker
from driftseal.infra.broker import home_partition
from driftseal.infra.broker.log import Undelivered
from tests.support.machine import eventually

PARTITIONS = 3


def connect(folder, address=None):
    log = broker.connect(Settings(home=folder, kafka=address, topic_prefix=uuid.uuid4().hex))
    log.create_topics(PARTITIONS)
    return log


@pytest.fixture(params=["embedded", "kafka"])
def log(request, tmp_path):
    return connect(
        tmp_path, request.getfixturevalue("kafka").address if request.param == "kafka" else None
    )


def write(log, values, key="k", partition=None):
    writer = log.writer()
    writer.send(log.topics.envelopes, key, values, partition)
    writer.flush()


def read(reader, count):
    batches = []
    eventually(
        lambda: (
            batches.extend(reader.poll(0.1)) or sum(len(batch.values) for batch in batches) >= count
        )
    )
    return batches


def values_of(batches):
    return [value for batch in batches for value in batch.values]


def reader_of(log, group="g", owner=None):
    return closing(log.reader(group, [log.topics.envelopes], owner))


class Owner:
    def __init__(self, offset):
        self.offset = offset
        self.held = set()

    def take(self, partition):
        self.held.add(partition)
        return self.offset if partition == 0 else 0

    def drop(self, partition):
        self.held.remove(partition)


def test_records_keep_their_order_key_and_home(log):
    sent = [b"%d" % n for n in range(25_000)]
    before = now()
    write(log, sent, "fraud/checkout")
    with reader_of(log) as reader:
        batches = read(reader, len(sent))
    assert values_of(batches) == sent
    assert [offset for batch in batches for offset in batch.offsets] == list(range(len(sent)))
    assert {batch.partition for batch in batches} == {home_partition("fraud/checkout", PARTITIONS)}
    assert {key for batch in batches for key in batch.keys} == {b"fraud/checkout"}
    assert all(
        before - SECOND <= time <= now() for batch in batches for time in batch.times[[0, -1]]
    )


def test_creating_topics_again_changes_nothing(log):
    log.create_topics(PARTITIONS + 5)
    assert [log.partitions(topic) for topic in log.topics] == [PARTITIONS] * 4


def test_a_group_resumes_from_its_own_commit(log):
    write(log, [b"a", b"b", b"c"], partition=1)
    with reader_of(log) as reader:
        read(reader, 3)
        reader.commit(log.topics.envelopes, 1, 2)
    with reader_of(log) as reader, reader_of(log, "other") as other:
        assert values_of(read(reader, 1)) == [b"c"]
        assert values_of(read(other, 3)) == [b"a", b"b", b"c"]


def test_an_owner_chooses_its_offsets_and_is_told_when_they_go(log):
    write(log, [b"a", b"b", b"c"], partition=0)
    owner = Owner(1)
    with reader_of(log, owner=owner) as reader:
        assert values_of(read(reader, 2)) == [b"b", b"c"]
        assert owner.held == set(range(PARTITIONS))
    assert not owner.held


def test_records_that_retention_took_unread_are_counted(log):
    write(log, [b"%d" % n for n in range(10)], partition=0)
    log.delete_before(log.topics.envelopes, 0, 7)
    with reader_of(log, owner=Owner(2)) as reader:
        batches = read(reader, 3)
    assert (sum(batch.deleted for batch in batches), values_of(batches)) == (5, [b"7", b"8", b"9"])


def test_holding_loses_nothing(log):
    write(log, [b"a"])
    with reader_of(log) as reader:
        first = read(reader, 1)
        write(log, [b"b"])
        reader.hold()
        reader.hold()
        assert values_of(first + read(reader, 1)) == [b"a", b"b"]


def test_two_readers_of_a_group_never_hold_one_partition(log):
    one = Owner(0)
    two = Owner(0)
    with reader_of(log, owner=one) as first, reader_of(log, owner=two) as second:
        eventually(
            lambda: first.poll(0.05) or second.poll(0.05) or len(one.held | two.held) == PARTITIONS
        )
        assert not one.held & two.held


def test_a_missing_topic_is_an_error_that_names_the_cure(log):
    with pytest.raises(Unavailable, match="driftseal init"):
        log.partitions("absent")
    writer = log.writer(patience=1)
    writer.send("absent", "k", [b"a", b"b"])
    with pytest.raises(Undelivered) as failure:
        writer.flush()
    assert failure.value.values == [b"a", b"b"]


def test_homes_are_those_of_kafkas_own_partitioner(kafka, tmp_path):
    log = connect(tmp_path, kafka.address)
    landed = {}
    producer = Producer({"bootstrap.servers": kafka.address, "partitioner": "murmur2"})
    for key in ("m/" + "x" * (n % 9) + str(n) for n in range(200)):
        producer.produce(
            log.topics.envelopes,
            b"",
            key,
            on_delivery=lambda _, m: landed.update({m.key().decode(): m.partition()}),
        )
    producer.flush()
    assert len(landed) == 200
    assert landed == {key: home_partition(key, PARTITIONS) for key in landed}


def test_another_producers_transaction_markers_are_not_loss(kafka, tmp_path):
    log = connect(tmp_path, kafka.address)
    producer = Producer({"bootstrap.servers": kafka.address, "transactional.id": uuid.uuid4().hex})
    producer.init_transactions()
    for value in (b"a", b"b", b"c"):
        producer.begin_transaction()
        producer.produce(log.topics.envelopes, value, partition=0)
        producer.commit_transaction()
    with reader_of(log, owner=Owner(0)) as reader:
        batches = read(reader, 3)
    assert (sum(batch.deleted for batch in batches), values_of(batches)) == (0, [b"a", b"b", b"c"])


def test_progress_counts_readers_and_what_they_have_not_committed(log):
    def progress():
        return log.progress("g", [log.topics.envelopes])[:3]

    write(log, [b"a"] * 5, partition=0)
    write(log, [b"b"] * 2, partition=1)
    assert progress() == (0, 7, 7)
    with reader_of(log) as reader:
        read(reader, 7)
        reader.commit(log.topics.envelopes, 0, 4)
        eventually(lambda: not reader.poll(0) and progress() == (1, 7, 3))
