"""Rows keep their content through every table type, the wire, Parquet and merging."""

import io
import math
from decimal import Decimal

import fastavro
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import driftseal
from driftseal.assembler.merge import ordered_parts
from driftseal.contracts.avro import ENVELOPE, HEADER_BYTES
from driftseal.contracts.columns import Columns
from driftseal.contracts.names import INVALID
from driftseal.rows.frame import Frame
from driftseal.rows.layout import Layout, concat_rows
from driftseal.rows.normalise import normalise
from driftseal.rows.order import row_digest, sorted_by_id
from driftseal.rows.parquet import from_parquet, to_parquet
from driftseal.rows.to_envelopes import to_envelopes
from driftseal.rows.values import as_numbers, as_text
from tests.support.samples import envelope, from_envelopes, payments, policy

KEEP = Layout(("x", "y"), ("c",))


def test_a_bad_number_is_invalid_and_a_null_is_missing():
    usable = [1, "2.5", Decimal(3), True, b"4"]
    missing = [None, math.nan, pd.NA, ""]
    invalid = ["many", math.inf, -math.inf, b"\xff", {"a": 1}]
    expected = [1, 2.5, 3, 1, 4] + [math.nan] * 4 + [math.inf] * 5
    np.testing.assert_array_equal(as_numbers(usable + missing + invalid), expected)


def test_categories_have_one_spelling_and_a_bound():
    values = ["red", 7, 7.0, "7", 0.5, None, math.nan, "a\0b", "x" * 257, "\ud800", ["list"]]
    assert as_text(values).to_pylist() == ["red", "7", "7", "7", "0.5", None, None] + [INVALID] * 4
    lists = pa.array([[1], None], pa.list_(pa.timestamp("ns")))
    assert as_text(lists).to_pylist() == [INVALID, None]
    assert as_text(pd.Series([1, 2, None])).to_pylist() == ["1", "2", None]
    assert as_text(pa.array(["ok", "a\0b", "é" * 129])).to_pylist() == ["ok", INVALID, INVALID]


def test_numbered_classes_keep_their_order_when_the_keys_are_text():
    shares = {str(number): number / 66 for number in reversed(range(12))}
    rows = normalise(Frame.of({"p": [shares]}), KEEP, Columns(probabilities="p"))
    assert rows["output.probabilities"].to_pylist() == [[number / 66 for number in range(12)]]


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        pa.Table.from_pandas,
        pd.DataFrame.convert_dtypes,
        lambda f: f.astype({"region": "category"}),
    ],
)
def test_every_kind_of_table_gives_the_same_report(convert):
    reference = payments(300)
    live = payments(100, 1)
    live.loc[:5, ["amount", "region"]] = None
    expected = driftseal.fit(reference, policy()).check(live).to_json()
    assert driftseal.fit(convert(reference), policy()).check(convert(live)).to_json() == expected


def rich_rows(count=40):
    random = np.random.default_rng(0)
    table = {
        "id": [f"r{n:03}" for n in range(count)],
        "at": np.arange(count) + 1_700_000_000,
        "x": random.choice([1.5, math.nan, math.inf], count),
        "c": random.choice(["a", None, "\0z"], count).tolist(),
        "label": random.choice(["yes", "__ABSTAINED__", "__ERROR__", None], count).tolist(),
        "score": random.random(count),
        "p": [[0.25, 0.75] if n % 2 else None for n in range(count)],
        "lp": [[[-0.1, -3.0]] * (n % 3) if n % 5 else None for n in range(count)],
        "v": [random.random(n % 4).tolist() if n % 7 else None for n in range(count)],
    }
    names = {
        "output": "label",
        "score": "score",
        "probabilities": "p",
        "logprobs": "lp",
        "embedding": "v",
    }
    return normalise(Frame.of(table), KEEP, Columns(id="id", time="at", **names))


def test_rows_survive_the_wire_and_parquet():
    rows = rich_rows()
    records = ENVELOPE.encode_batch(
        to_envelopes(rows.slice(3), "m", "p", pa.array(range(len(rows) - 3)))
    )
    batch, undecodable = ENVELOPE.decode_batch(records)
    stored = from_parquet(to_parquet(from_envelopes(batch.slice(2), KEEP)))
    assert stored["producer_id"].unique().to_pylist() == ["p"]
    back = stored.drop_columns(["embedding.extractor", "producer_id"])
    assert not undecodable
    assert "numeric.y" not in back.column_names
    assert row_digest([back]) == row_digest([rows.slice(5)])
    # fastavro, the oracle, reads each record and writes the same bytes.
    read = (
        fastavro.schemaless_reader(io.BytesIO(record[HEADER_BYTES:]), ENVELOPE.schema)
        for record in records
    )
    assert list(map(ENVELOPE.encode, read)) == records


def test_undeclared_fields_are_dropped_and_invalid_ones_named():
    records = [
        envelope(1, numeric={"x": 1.0, "secret": 2.0}, categorical={"prompt": "hello"}),
        envelope(2, numeric={"x": None}, categorical={"c": "a\0"}, invalid=["x"]),
    ]
    rows = from_envelopes(ENVELOPE.decode_batch(records)[0], KEEP).drop_columns(
        ["id", "event_time"]
    )
    assert rows.to_pydict() == {
        "numeric.x": [1.0, math.inf],
        "categorical.c": [None, "__INVALID__"],
    }


def test_a_bad_record_costs_its_batch_only_itself():
    good = [envelope(n, categorical={"c": "é"}) for n in range(4)]
    bad = [
        good[0][:-3],
        good[0] + b"\0",
        good[0].replace("é".encode(), b"\xff\xff"),
        ENVELOPE.header,
    ]
    batch, undecodable = ENVELOPE.decode_batch(
        [record for pair in zip(good, bad, strict=True) for record in pair]
    )
    assert (batch["id"].to_pylist(), undecodable) == (["0", "1", "2", "3"], [1, 3, 5, 7])


@given(st.integers(0, 40), st.integers(0, 39))
def test_the_digest_follows_the_rows_and_not_their_cuts(cut, dropped):
    rows = rich_rows()
    assert row_digest([rows.slice(0, cut), rows.slice(cut)]) == row_digest([rows])
    assert row_digest([rows.slice(0, dropped), rows.slice(dropped + 1)]) != row_digest([rows])


@given(
    st.lists(
        st.lists(st.text("abé😀", min_size=1, max_size=4), min_size=1, max_size=40),
        min_size=1,
        max_size=6,
    )
)
def test_merging_on_disk_equals_sorting_in_memory(ids):
    pieces = [
        pa.table({"id": part, f"numeric.{n % 2}": [float(n)] * len(part)})
        for n, part in enumerate(ids)
    ]
    parts = list(ordered_parts(iter(pieces), part_bytes=200))
    assert row_digest(parts) == row_digest([sorted_by_id(concat_rows(pieces))])
    assert concat_rows(parts)["id"].to_pylist() == sorted(id for part in ids for id in part)


def test_truth_values_saved_as_numbers_are_no_drift():
    flags = np.random.default_rng(0).random(1_000) < 0.3
    report = driftseal.fit({"member": flags}).check({"member": flags.astype(int)})
    assert report.finding_status == "NO_FINDING"
