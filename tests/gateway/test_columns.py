"""A numbered batch by column, from the client and from any other caller."""

import base64
import time
from datetime import UTC, datetime
from decimal import Decimal
from itertools import cycle, islice

import numpy as np
import pytest

from driftseal.gateway.columns import PostedColumns
from driftseal_client import Producer
from tests.support.gateway import access, gateway_of, refusals, written
from tests.support.samples import MONITOR

BATCHES = f"/v1/batches/{MONITOR}"


@pytest.fixture
def gateway(site):
    with gateway_of(site) as client:
        yield client


def in_base64(numbers, kind):
    return base64.b64encode(np.array(numbers, kind).tobytes()).decode()


def times(count):
    return {"int64": in_base64([time.time_ns() // 1_000] * count, "<i8")}


def post(gateway, **content):
    return gateway.post(BATCHES, json={"producer_id": "web-1", "first": 0, **content})


@pytest.mark.parametrize(
    "values",
    [[0.5, None, -np.inf], ["eu", None, "1,5"], [7, True, Decimal(3), "x" * 300, [1], "12", 2.0]],
    ids=["numbers", "texts", "mixed"],
)
def test_the_clients_columns_are_read_as_the_kafka_producer_reads_its_rows(
    site, gateway, values, monkeypatch
):
    monkeypatch.setattr(PostedColumns, "rows", None)  # none of these needs the slow way
    moment = datetime.now(UTC)
    direct = site.producer(MONITOR, model_revision="r7")
    relayed = Producer(MONITOR, **access(gateway), model_revision="r7")
    for producer in (direct, relayed):
        producer.observe({"amount": 1}, time=moment)
        producer.flush()  # it has its policy
        for number, value in enumerate(islice(cycle(values), 300)):
            answer = {"label": value, "score": value, "probabilities": [0.5], "trace_id": value}
            features = {"amount": value, "region": value} if number else {}
            producer.observe(features, id=number or None, time=moment, **answer)
        assert producer.close().delivered == 301
    envelopes = [each | {"producer_id": None, "id": each["id"][-10:]} for each in written(site)]
    assert list(map(repr, envelopes[301:])) == list(map(repr, envelopes[:301]))


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ({"float64": in_base64([0.25, np.nan], "<f8")}, [0.25, None]),
        ({"int64": in_base64([7, -1], "<i8")}, [7, -1]),
        ({"texts": ["0.5", None], "codes": in_base64([0, 1], "<u2")}, ["0.5", None]),
        ([{"a": 1}, [0.5]], [{"a": 1}, [0.5]]),
    ],
)
def test_any_form_of_column_in_any_field_is_read_as_its_rows_are(site, gateway, column, cells):
    fields = ["label", "score", "probabilities", "trace_id", "model_revision"]
    moment = time.time_ns() // 1_000

    def filled(value):
        return dict.fromkeys(fields, value) | {"features": {"amount": value, "region": value}}

    packed_times = {"int64": in_base64([moment] * 2, "<i8")}
    by_column = post(gateway, columns=filled(column) | {"time": packed_times})
    by_row = post(gateway, rows=[filled(cell) | {"time": moment} for cell in cells])
    assert by_column.json() == by_row.json()
    envelopes = list(map(repr, written(site)))
    assert envelopes[:2] == envelopes[2:]


def test_columns_with_a_bad_row_get_the_answer_that_rows_get(site, gateway):
    now = time.time()
    columns = {"time": [now, now + 10**6, now], "id": ["a", "b", ""]}
    columns["features"] = {"Amount": {"float64": in_base64([1, 2, 3], "<f8")}, "x": [1, 2, 3]}
    receipt = post(gateway, columns=columns).json()
    assert (receipt["accepted"], receipt["ignored"]) == (1, ["x"])
    assert [each["cause"][:3] for each in receipt["refused"]] == ["tim", "id:"]
    assert written(site)[0]["numeric"] == {"amount": 1.0}


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        ([1, 2], "'region' has 2 values, but 'time' has 3"),
        ({"float64": "not base64"}, "cut short or damaged"),
        ({"float64": "AAAA"}, "cut short or damaged"),
        ({"texts": ["eu"], "codes": in_base64([0, 0, 1], "<u2")}, "must be an array"),
        ({"texts": [{}], "codes": in_base64([0, 0, 0], "<u2")}, "must be an array"),
    ],
)
def test_a_bad_column_refuses_its_request_and_is_counted(site, gateway, column, cause):
    reply = post(gateway, columns={"time": times(3), "features": {"region": column}})
    assert (reply.status_code, cause in reply.json()["detail"]) == (400, True), reply.text
    assert (written(site), refusals(site)) == ([], [3])


def test_texts_cannot_unpack_past_the_limit_of_a_body(gateway):
    column = {"texts": ["x" * 10_000], "codes": in_base64([0] * 10_000, "<u2")}
    reply = post(gateway, columns={"time": times(10_000), "features": {"region": column}})
    assert reply.status_code == 413
