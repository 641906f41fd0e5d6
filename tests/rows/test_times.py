"""Event times in each written form, and the doubts that are refused."""

import math
from datetime import UTC, datetime

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftseal.contracts.errors import BadInput
from driftseal.contracts.time import SECOND, to_instant
from driftseal.rows.times import as_instant, as_times


def days(*written):
    return [f"{time:%Y-%m-%d}" for time in as_times(list(written), "at").to_pylist()]


def test_one_row_settles_the_order_of_day_and_month_for_all():
    assert days("03-04-2026", "23-04-2026") == ["2026-04-03", "2026-04-23"]
    assert days("03/04/2026", "04/23/2026") == ["2026-03-04", "2026-04-23"]
    assert days("03.04.2026", "04/04/2026", "2026-03-04") == [
        "2026-04-03",
        "2026-04-04",
        "2026-03-04",
    ]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (
            ["03-04-2026", "05-04-2026"],
            r"'03-04-2026' \(row 1\) could have its day or its month first",
        ),
        (["23-04-2026", "04-23-2026"], r"'04-23-2026' \(row 2\) does not fit the other rows"),
        (["2026-02-28", "2026-02-30", "2026-03-01"], r"'2026-02-30' \(row 2\) is no time"),
        (["2026-03-01 10:00 EST"], "is no time"),
        (["2026-03-01", "soon"], r"'soon' \(row 2\)"),
        (["2026-03-01", None], "empty in row 2"),
        (pa.array([1.7e9, math.nan]), "empty in row 2"),
        ([46082.5], "spreadsheet"),
    ],
)
def test_doubt_is_refused_with_its_value(values, message):
    with pytest.raises(BadInput, match=message):
        as_times(values, "at")


@given(
    st.datetimes(datetime.fromisoformat("1975-01-01"), datetime.fromisoformat("2068-01-01")),
    st.sampled_from(
        [
            "%Y-%m-%dT%H:%M:%SZ",
            "%Y-%m-%d %H:%M:%S.000000000 UTC",
            "%Y/%m/%d %H:%M:%S",
            "%d.%m.%Y %H:%M:%S",
            "%d/%m/%y %H:%M:%S",
            "%m/%d/%Y %I:%M:%S %p",
            "%d-%b-%Y %H:%M:%S",
            "%B %d, %Y, %I:%M:%S %p",
            "%a, %d %b %Y %H:%M:%S +0000",
            "%d/%b/%Y:%H:%M:%S +0000",
            "%Y年%m月%d日 %H:%M:%S",
        ]
    ),
)
def test_spellings_agree_with_strftime(moment, form):
    moments = [moment.replace(microsecond=0, tzinfo=UTC), datetime(2026, 4, 23, tzinfo=UTC)]
    assert as_times([moment.strftime(form) for moment in moments], "at").to_pylist() == moments


@pytest.mark.parametrize(
    "values",
    [
        ["2026-03-04T02:00+02:00", "2026-03-04 00:00"],
        [20260304],
        [20260304000000],
        [1772582400],
        [1772582400000],
    ],
)
def test_zones_and_numbers(values):
    assert set(as_times(values, "at").to_pylist()) == {datetime(2026, 3, 4, tzinfo=UTC)}


@pytest.mark.parametrize(
    ("digits", "written"),
    [
        (202603, "2026-03-01T00:00Z"),
        (2020030410, "2020-03-04T10:00Z"),
        (202603041030, "2026-03-04T10:30Z"),
    ],
)
def test_a_date_in_digits_is_read_alike_alone_and_in_a_column(monkeypatch, digits, written):
    monkeypatch.setattr("driftseal_client.rows.times.now", lambda: 1_800_000_000 * SECOND)
    moment = datetime.fromisoformat(written)
    for value in (digits, str(digits)):
        assert as_instant(value) == to_instant(moment)
        assert as_times([value], "at").to_pylist() == [moment]


def test_epoch_seconds_that_spell_a_date_stay_epoch_seconds(monkeypatch):
    seconds = 2026030410
    assert as_times([seconds, seconds + 50], "at")[0].value == seconds * SECOND
    monkeypatch.setattr("driftseal_client.rows.times.now", lambda: seconds * SECOND)
    assert as_instant(seconds) == seconds * SECOND
