"""Python, NumPy and pandas values of every type, as numbers and as categories."""

import enum
import math
import uuid
from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftseal.rows.values import as_numbers, as_text

Plan = enum.Enum("Plan", {"FREE": "free", "PAID": 2, "ODD": (1, 2)})
ODDITIES = [
    *(None, 1, 2.5, math.nan, 10**30, True, "a", "7", b"x", [1]),
    *(Decimal("1.5"), date(2026, 3, 1), timedelta(minutes=1), Plan.FREE, uuid.UUID(int=1)),
    *(np.float16(0.75), np.float32(0.5), np.int8(3), np.True_),
    *(np.datetime64("2026-03-01"), np.timedelta64(2, "s"), pd.NA, pd.NaT),
]


@given(st.lists(st.sampled_from(ODDITIES), min_size=1, max_size=4), st.booleans())
def test_a_value_never_depends_on_its_neighbours(values, in_an_array):
    column = np.fromiter(values, object) if in_an_array else values
    assert as_text(column).to_pylist() == [as_text([value])[0].as_py() for value in values]
    np.testing.assert_equal(
        as_numbers(column).to_numpy(), [as_numbers([value])[0].as_py() for value in values]
    )


def test_mixtures_that_arrow_gets_wrong():
    assert as_numbers([np.datetime64("2026-03-01"), np.float32(0.5)]).to_pylist() == [math.inf, 0.5]
    assert as_numbers([date(2026, 3, 1), 1, 2.5]).to_pylist() == [math.inf, 1, 2.5]
    assert as_numbers([1, np.float16(0.75)]).to_pylist() == [1, 0.75]
    assert as_text([1, np.True_]).to_pylist() == ["1", "True"]


@pytest.mark.parametrize(
    ("values", "spelled"),
    [
        (list(Plan), ["free", "2", "ODD"]),
        ([uuid.UUID(int=1)], ["00000000-0000-0000-0000-000000000001"]),
        (pa.array([uuid.UUID(int=1).bytes], pa.uuid()), ["00000000-0000-0000-0000-000000000001"]),
        (pd.Series(pd.cut([1, 9, math.nan], [0, 5, 10])), ["(0.0, 5.0]", "(5.0, 10.0]", None]),
        (pd.Series(["a", None], dtype="category"), ["a", None]),
        (np.ma.array(["a", "b"], mask=[False, True]), ["a", None]),
    ],
)
def test_spellings(values, spelled):
    assert as_text(values).to_pylist() == spelled


@pytest.mark.parametrize(
    "values",
    [
        [timedelta(seconds=90), None],
        pd.Series(pd.to_timedelta([90, None], unit="s")).to_numpy(),
        np.ma.array([90, 5], mask=[False, True]),
    ],
)
def test_durations_are_seconds_and_masked_values_are_missing(values):
    np.testing.assert_equal(as_numbers(values).to_numpy(), [90, math.nan])


def test_a_datetime_is_no_number():
    assert as_numbers([datetime.fromisoformat("2026-03-01T10:00Z")]).to_pylist() == [math.inf]
