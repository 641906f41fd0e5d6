"""Batch records, held against single envelopes and against a writer that knows only the schema."""

import math
import random
import tracemalloc
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftseal.assembler.arrivals import batch_source
from driftseal.contracts import limits
from driftseal.contracts.avro import ENVELOPE
from driftseal.rows.batches.reading import BadBatch, read_batch
from driftseal.rows.batches.unpacking import BatchRows, unpack_batches
from driftseal.rows.batches.writing import write_batch
from driftseal.rows.layout import Layout
from driftseal.rows.order import row_digest
from driftseal.rows.records import cut_record, is_batch, rows_in, to_records
from tests.support.batches import HEADER, batch_fields, batch_of, cells, encode, packed
from tests.support.samples import MONITOR, START, from_envelopes

NAMES = st.sampled_from(["a", "b", "", "é.vector"])
TEXTS = st.none() | st.sampled_from(["", "x", "日本", "a\0", "y" * 256, "y" * 257, "__INVALID__"])
NUMBERS = st.none() | st.floats()
DECLARED = st.lists(NAMES, unique=True).map(tuple)
CATEGORY_NAMES = NAMES | st.just("output.label")
CATEGORICAL = st.lists(CATEGORY_NAMES, unique=True).map(tuple)
LAYOUTS = st.builds(
    Layout, DECLARED, CATEGORICAL, st.booleans(), embedding=st.booleans(), embeddings=DECLARED
)
EMBEDDING = {"extractor": TEXTS.filter(lambda x: x is not None), "vector": st.binary(max_size=9)}
OUTPUT = {
    "outcome": st.sampled_from(["ANSWER", "ANSWER", "ABSTENTION", "ERROR"]),
    "label": TEXTS,
    "score": NUMBERS,
    "probabilities": st.lists(st.floats(), max_size=3),
}
FIELDS = st.fixed_dictionaries(
    {"id": st.text(min_size=1, max_size=3), "event_time": st.integers(0, 2**55)},
    optional={
        "numeric": st.dictionaries(NAMES, NUMBERS),
        "categorical": st.dictionaries(CATEGORY_NAMES, TEXTS),
        "output": st.fixed_dictionaries(OUTPUT),
        "embedding": st.fixed_dictionaries(EMBEDDING),
        "embeddings": st.lists(st.fixed_dictionaries({"name": NAMES} | EMBEDDING), max_size=1),
        "trace_id": TEXTS,
        "model_revision": TEXTS,
    },
)
EVERYTHING = Layout(("x",), ("c",), embeddings=("query",))


def unpacked(record, keep, positions=None):
    batch = read_batch(record)
    positions = np.arange(len(batch)) if positions is None else positions
    return unpack_batches([BatchRows.at(batch, positions)], keep)


def singly(records, keep):
    return from_envelopes(ENVELOPE.decode_batch(records)[0], keep)


def content(rows):
    return dict(zip(rows.schema.names, rows.schema.types, strict=True)), row_digest([rows])


def sample(count):
    return [
        {
            "monitor": MONITOR,
            "producer_id": "p",
            "sequence": number,
            "id": f"é{number}",
            "event_time": START,
            "numeric": {"x": number / 7},
            "categorical": {"c": ["eu", "日本", None][number % 3]},
            "output": {"outcome": "ANSWER", "label": "yes", "probabilities": [0.5] * (number % 3)},
            "embeddings": [{"name": "query", "extractor": "e", "vector": bytes(8)}],
        }
        for number in range(count)
    ]


@given(st.lists(FIELDS, min_size=1, max_size=6), LAYOUTS, TEXTS)
def test_the_same_responses_give_the_same_rows_by_either_record(responses, keep, producer_id):
    envelopes = [{"monitor": MONITOR, "producer_id": producer_id} | each for each in responses]
    rows = singly(list(map(ENVELOPE.encode, envelopes)), keep)
    assert content(unpacked(batch_of(envelopes), keep)) == content(rows)

    part = rows.slice(len(rows) // 2)
    ours = write_batch(part, MONITOR, producer_id, pa.array(range(len(part))))
    singles = cut_record(ours)
    assert len(singles) == len(part)
    assert content(unpacked(ours, keep)) == content(singly(singles, keep))
    assert content(unpacked(ours, keep))[0].keys() <= set(part.schema.names)


@pytest.mark.parametrize(("number", "text"), [(1.0, "__INVALID__"), (math.inf, None)])
def test_a_name_of_both_kinds_may_be_invalid_as_only_one(number, text):
    keep = Layout(("x",), ("x",))
    record = batch_of([sample(1)[0] | {"numeric": {"x": number}, "categorical": {"x": text}}])
    assert content(singly(cut_record(record), keep)) == content(unpacked(record, keep))


def test_the_sdk_writes_what_the_schema_describes():
    envelopes = sample(200)
    rows = singly(list(map(ENVELOPE.encode, envelopes)), EVERYTHING)
    [ours] = to_records(rows, MONITOR, "p", pa.array(range(200)))
    theirs = batch_of(envelopes)
    assert ours.startswith(HEADER)
    assert content(unpacked(ours, EVERYTHING)) == content(unpacked(theirs, EVERYTHING))
    assert (read_batch(ours).sequences == read_batch(theirs).sequences).all()


@pytest.mark.parametrize(("count", "width"), [(25_000, 1), (5_000, 100), (200, 2_000)])
def test_records_stay_within_the_limits_and_hold_every_row(count, width):
    columns = {f"numeric.{at}": np.zeros(count) for at in range(width)}
    ids = pa.array(range(count)).cast(pa.string())
    times = pa.array([START] * count, pa.timestamp("us", "UTC"))
    rows = pa.table(columns | {"id": ids, "event_time": times})
    records = to_records(rows, MONITOR, "p", pa.array(range(count)))
    assert max(map(len, records)) <= limits.ENVELOPE_BYTES
    assert sum(map(rows_in, records)) == count
    assert {is_batch(record) for record in records} == {width < 2_000}


def test_a_stretch_of_long_texts_is_cut_until_the_assembler_takes_it():
    texts = pa.array(["x" * limits.TEXT_BYTES] * 300 + [None] * 3_700)
    columns = {f"categorical.{at}": texts for at in range(300)}
    rows = unpacked(batch_of(sample(1)), Layout()).select(["id", "event_time"]).take([0] * 4_000)
    rows = pa.table(columns | rows.to_pydict())
    records = to_records(rows, MONITOR, "p", pa.array(range(4_000)))
    assert sum(len(read_batch(each)) if is_batch(each) else 1 for each in records) == 4_000


@pytest.mark.parametrize("width", [1, 1_000])
def test_a_batch_of_one_row_is_charged_the_memory_that_it_holds(width):
    numbers = {f"number_{at}": 1.0 for at in range(width)}
    record = batch_of([sample(1)[0] | {"numeric": numbers}])
    tracemalloc.start()
    batches = [read_batch(record) for _ in range(20)]
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held <= sum(batch.held_bytes for batch in batches) <= 3 * held


def test_a_bad_cell_spoils_only_itself():
    fields = batch_fields(sample(4)) | {
        "text_columns": ["categorical.c"],
        "dictionary": cells([b"\xff", "eu"]),
        "codes": packed("i", [0, 1, 2, -2]),
        "numbers": packed("d", [-math.inf, 1, math.nan, 2]),
    }
    rows = unpacked(encode(fields), EVERYTHING)
    assert rows["categorical.c"].to_pylist() == ["__INVALID__", "eu", "__INVALID__", "__INVALID__"]
    np.testing.assert_array_equal(rows["numeric.x"], [math.inf, 1, math.nan, 2])


def test_a_dictionary_cannot_unpack_past_the_limit():
    def repeating(columns):
        texts = {f"c{at}": "x" * limits.TEXT_BYTES for at in range(columns)}
        return batch_of([each | {"categorical": texts} for each in sample(1_000)])

    assert read_batch(repeating(30)).size <= limits.BATCH_UNPACKED_BYTES
    with pytest.raises(BadBatch, match="oversized_batch"):
        read_batch(repeating(33))


def mutated(record, draw):
    data = bytearray(record)
    for _ in range(draw.choice([1, 1, 2, 5])):
        at = draw.randrange(len(HEADER), len(data))
        hostile = [
            b"",
            b"\0",
            b"\1",
            b"\xff" * 4,
            b"\xff\xff\xff\x7f",
            b"\xfe" + b"\xff" * 8 + b"\1",
        ]
        new = draw.choice([*hostile, draw.randbytes(1), draw.randbytes(4)])
        data[at : at + draw.choice([len(new), len(new), len(new), 1])] = new
    return bytes(data)


def test_damaged_records_are_refused_or_give_sound_rows():
    draw = random.Random(0)
    record = batch_of(sample(5))
    outcomes = Counter()
    for _ in range(8_000):
        damaged = mutated(record, draw)
        try:
            batch = read_batch(damaged)
        except BadBatch as bad:
            assert 1 <= rows_in(damaged) <= limits.BATCH_ROWS
            outcomes[bad.reason] += 1
            continue
        faults = batch_source(batch, 0).arrivals.faults
        usable = np.flatnonzero(~np.any([np.zeros(len(batch)), *faults.values()], axis=0))
        outcomes["with a bad row" if faults else "whole"] += 1
        if len(usable):
            rows = unpacked(damaged, EVERYTHING, usable)
            rows.validate(full=True)
            assert len(rows) == len(usable)
            assert all(0 < len(id) <= limits.TEXT_BYTES for id in rows["id"].to_pylist())
    assert (
        min(outcomes[each] for each in ("undecodable", "bad_batch", "with a bad row", "whole")) > 99
    )
