"""Batch records and single envelopes, mixed on one topic."""

import random

import pytest

from driftseal.contracts import limits
from driftseal.contracts.avro import ENVELOPE, HEARTBEAT
from driftseal.infra.broker import home_partition
from driftseal.rows.records import is_batch
from tests.support.batches import batch_fields, batch_of, cells, encode
from tests.support.gateway import windows_with_rows
from tests.support.machine import eventually
from tests.support.samples import HOUR, MONITOR, START, payments, policy
from tests.support.site import Site

CLOSING = {"monitor": MONITOR, "producer_id": "p", "time": 0, "since": 0, "closing": True}


def response(number, hour=0, **changes):
    return {
        "monitor": MONITOR,
        "producer_id": "p",
        "sequence": number,
        "id": f"r{number}",
        "event_time": START + hour * HOUR + number,
        "numeric": {"amount": number / 3, "undeclared": 1.0},
        "categorical": {"region": "eu", "prompt": "MARKER"},
    } | changes


def assembled(site, records, count, stored, partition=None):
    site.publish(payments(100), policy())
    site.write(MONITOR, [*records, HEARTBEAT.encode(CLOSING | {"count": count})], None, partition)
    with site.threads("assembler"):
        return windows_with_rows(site, stored)


def test_any_mix_of_the_two_kinds_gives_the_same_windows(tmp_path):
    draw = random.Random(0)
    responses = [response(number, number // 100) for number in range(300)]
    for each in draw.sample(responses, 40):  # of two copies, the first is the one that is kept
        responses.insert(responses.index(each) + draw.randint(1, 9), each | {"trace_id": "retry"})
    responses[50]["id"] = ""

    def sealed(batch_share):
        records = []
        for start in range(0, len(responses), 7):
            part = responses[start : start + 7]
            as_batch = draw.random() < batch_share
            records += [batch_of(part)] if as_batch else map(ENVELOPE.encode, part)
        site = Site(tmp_path / str(batch_share)).set_up()
        stored = len({each["id"] for each in responses} - {""})
        windows = assembled(site, records, 300, stored)
        files = [path for path in (site.settings.home / "evidence").rglob("*") if path.is_file()]
        assert not any(b"MARKER" in path.read_bytes() for path in files)
        return [(each.row_digest, each.counts, each.attestation) for each in windows]

    singly = sealed(0)
    assert sealed(0.5) == sealed(1) == singly
    assert sum(counts.duplicate for _, counts, _ in singly) >= 39
    assert {attestation.completeness for _, _, attestation in singly} == {"PROVEN"}


def test_a_bad_row_costs_only_itself_and_is_charged_to_the_window_around_it(site):
    responses = [response(number, number // 10) for number in range(30)]
    responses[13]["id"] = b"\xff"
    responses[14]["event_time"] = 2**62
    responses[15]["embedding"] = {"extractor": "e", "vector": bytes(300_000)}
    windows = assembled(site, [batch_of(responses)], 30, 27)
    reasons = dict.fromkeys(["bad_id", "far_future", "vector_too_long"], 1)
    assert [window.counts.rejected for window in windows] == [{}, reasons, {}]
    assert not any(window.counts.lost for window in windows)


@pytest.mark.parametrize(
    ("damage", "rejected"),
    [
        ({"numbers": b"short"}, {"bad_batch": 5}),
        ({"ids": cells(["one"])}, {"bad_batch": 5}),
        ({"number_columns": ["numeric.amount"] * 2}, {"bad_batch": 5}),
        ({"count": 2**50}, {"bad_batch": 1}),
        (None, {"undecodable": 5}),
        ({"numbers": bytes(limits.ENVELOPE_BYTES)}, {"oversized_batch": 5}),
    ],
)
def test_a_bad_batch_is_counted_and_its_window_is_not_proven(site, damage, rejected):
    fields = batch_fields([response(number) for number in range(1, 6)])
    bad = encode(fields | damage) if damage else encode(fields)[:-3]
    [window] = assembled(site, [batch_of([response(0)]), bad, batch_of([response(6)])], 7, 2)
    assert (window.counts.rejected, window.counts.lost) == (rejected, 5)
    assert window.attestation.completeness == "INCOMPLETE"


def test_batches_that_are_resent_in_other_cuts_after_a_restart_count_once(site):
    responses = [response(number, number // 20) for number in range(60)]
    site.publish(payments(100), policy())
    site.write(MONITOR, [batch_of(responses[:13]), batch_of(responses[13:31])])
    with site.threads("assembler"):
        eventually(lambda: site.log.progress("findings", [site.log.topics.results]).written)
    resent = [batch_of(responses[start : start + 11]) for start in range(5, 60, 11)]
    site.write(MONITOR, [*resent, HEARTBEAT.encode(CLOSING | {"count": 60})])
    with site.threads("assembler"):
        windows = windows_with_rows(site, 60)
    assert [(each.counts.stored, each.counts.duplicate) for each in windows] == [
        (20, 15),
        (20, 11),
        (20, 0),
    ]
    assert all(each.counts.add_up for each in windows)
    assert {each.attestation.completeness for each in windows} == {"PROVEN"}


def test_a_batch_in_another_partition_is_forwarded(site):
    records = [batch_of([response(number) for number in range(5)])]
    [window] = assembled(site, records, 5, 5, partition=1 - home_partition(MONITOR, 2))
    assert window.attestation.completeness == "PROVEN"


def test_the_sdk_writes_batches_and_a_few_rows_singly(site):
    site.publish(payments(100), policy())
    with site.producer(MONITOR) as producer:
        producer.observe_batch(payments(12_000, hour=0))
        producer.observe_batch(payments(3, hour=1))
        for _ in range(2_000):
            producer.observe({"amount": 1}, time=START + 2 * HOUR)
    reader = site.log.reader("test", [site.log.topics.envelopes])
    values = [value for batch in eventually(lambda: reader.poll(0)) for value in batch.values]
    reader.close()
    assert sum(map(is_batch, values)) >= 3
    assert 3 <= sum(value.startswith(ENVELOPE.header) for value in values) < 500
    with site.threads("assembler"):
        windows = windows_with_rows(site, 14_003)
    assert {window.attestation.completeness for window in windows} == {"PROVEN"}
