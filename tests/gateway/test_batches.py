"""Numbers and heartbeats from any HTTP caller."""

import time

import pytest

from driftseal.contracts.avro import HEARTBEAT
from tests.support.gateway import (
    completeness,
    gateway_of,
    refusals,
    token,
    windows_with_rows,
    written,
)
from tests.support.machine import eventually
from tests.support.samples import MONITOR, policy

BATCHES = f"/v1/batches/{MONITOR}"
MOMENT = "2026-03-01T10:00:00Z"
ROW = {"features": {"amount": 1, "region": "eu"}, "time": MOMENT}


@pytest.fixture
def gateway(site):
    """On the event clock, a window closes as soon as its producers have."""
    with gateway_of(site, policy()) as client:
        yield client


def batch(first, rows, count=None, closing=True):
    body = {"producer_id": "web-1", "first": first, "rows": rows}
    if count is not None:
        span = {"earliest": MOMENT, "latest": MOMENT}
        body["heartbeat"] = {"time": time.time(), "count": count, "closing": closing, **span}
    return body


def sealed(site, rows):
    with site.threads("assembler"):
        [window] = windows_with_rows(site, rows)
    return window


def test_batches_that_come_twice_and_out_of_order_make_a_proven_window(site, gateway):
    for body in (batch(2, [ROW]), batch(0, [ROW, ROW]), batch(2, [ROW]), batch(3, [], 3)):
        assert gateway.post(BATCHES, json=body).json()["accepted"] == len(body["rows"])
    assert completeness([sealed(site, 3)]) == {"PROVEN"}


@pytest.mark.parametrize("count", [4, None], ids=["with its heartbeat", "before its heartbeat"])
def test_a_dropped_or_refused_row_is_lost_once(site, gateway, count):
    reply = gateway.post(BATCHES, json=batch(0, [ROW, None, {"amount": 1}, ROW], count))
    gateway.post(BATCHES, json=batch(4, [], 4)).raise_for_status()
    assert (reply.status_code, reply.json()["accepted"]) == (207, 2)
    assert [refusal["row"] for refusal in reply.json()["refused"]] == [2]
    window = sealed(site, 2)
    assert (completeness([window]), window.counts.lost, refusals(site)) == ({"INCOMPLETE"}, 2, [])


def test_a_token_cannot_fill_the_gap_of_another(site, gateway):
    other = {"Authorization": f"Bearer {token(site)['token']}"}
    gateway.post(BATCHES, json=batch(1, [ROW], 2)).raise_for_status()
    gateway.post(BATCHES, json=batch(0, [ROW], 1), headers=other).raise_for_status()
    attestation = sealed(site, 2).attestation
    assert (attestation.completeness, attestation.producers) == ("INCOMPLETE", 2)
    assert [(each.producer_id, each.lost) for each in attestation.shortfalls] == [
        ("token1:web-1", 1)
    ]


def test_a_heartbeat_does_not_vouch_for_unnumbered_rows(site, gateway):
    gateway.post(BATCHES, json=batch(0, [ROW], 1)).raise_for_status()
    gateway.post(f"/v1/envelopes/{MONITOR}", json=ROW | {"id": 1}).raise_for_status()
    later = ROW | {"id": 2, "time": "2026-03-01T12:00:00Z"}
    gateway.post(f"/v1/envelopes/{MONITOR}", json=later).raise_for_status()
    assert completeness([sealed(site, 2)]) == {"UNATTESTED"}


def test_a_producer_that_goes_on_after_closing_must_close_again(site):
    with gateway_of(site, policy({"producer_timeout": "2s"})) as gateway:
        closing = batch(0, [ROW], 1)
        for body in (closing, batch(1, [ROW], 2, closing=False), closing):
            gateway.post(BATCHES, json=body).raise_for_status()
    with site.threads("assembler"):
        eventually(lambda: any(each.attestation.timed_out for each in site.manifests(MONITOR)))


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ([ROW], "a batch is an object"),
        ({"first": 0, "rows": [ROW]}, "producer_id: Field required"),
        (batch(0, [ROW]) | {"producer_id": "a\0"}, "producer_id: it must be printable"),
        (batch(-1, [ROW]), "first: Input should be greater"),
        (batch(2**40, [ROW]), "first: a producer id may number"),
        (batch(0, [ROW]) | {"heartbeats": {}}, "heartbeats: Extra inputs"),
        (batch(5, [ROW], 5), "heartbeat.count: it must count these rows too, so be at least 6"),
        (batch(0, [ROW]) | {"heartbeat": {"count": 1, "time": "soon"}}, "heartbeat.time: "),
        (batch(0, [ROW]) | {"heartbeat": {"count": 1, "time": MOMENT, "since": 2}}, "since: "),
    ],
)
def test_a_batch_with_wrong_numbers_is_refused_whole_and_counted(site, gateway, body, cause):
    reply = gateway.post(BATCHES, json=body)
    assert (reply.status_code, cause in reply.json()["detail"]) == (400, True), reply.text
    assert (written(site), written(site, HEARTBEAT), refusals(site)) == ([], [], [1])


def test_a_declaration_is_shown_to_those_who_may_send(site, gateway):
    path = f"/v1/declarations/{MONITOR}"
    declared = gateway.get(path).json()
    assert (declared["numeric"], declared["categorical"]) == (["amount"], ["region"])
    assert (declared["output"], declared["embedding"], declared["clock"]) == (True, False, "event")
    stranger = {"Authorization": f"Bearer {token(site, monitor='ads/*')['token']}"}
    assert gateway.get(path, headers=stranger).status_code == 403
    assert gateway.post(BATCHES, json=batch(0, [ROW]), headers=stranger).status_code == 403
    assert gateway.get("/v1/declarations/fraud/other").status_code == 404
