"""What a suggested policy makes of a reference: its columns, windows and alphas."""

import tomllib

import numpy as np
import pandas as pd
import pytest

import driftseal
from driftseal.contracts.errors import BadInput
from driftseal.contracts.time import parse_duration
from driftseal.files.reference import read_reference
from driftseal.policy import Policy
from driftseal.policy.file import render_policy
from driftseal.suggest import Options, suggest
from tests.support.machine import shared
from tests.support.samples import MONITOR, payments

ROWS = 600
RANDOM = np.random.default_rng(0)
TIMES = pd.date_range("2026-03-01", periods=ROWS, freq="20min")


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("price", RANDOM.random(ROWS), "numeric"),
        ("price", [*map(str, RANDOM.random(ROWS - 1)), "unknown"], "numeric"),
        ("paid", RANDOM.integers(0, 10**6, ROWS), "numeric"),
        ("hour", RANDOM.integers(0, 24, ROWS), "numeric"),
        ("response_time", RANDOM.integers(1, 900, ROWS), "numeric"),
        ("vip", RANDOM.random(ROWS) < 0.5, "categorical"),
        ("store_id", RANDOM.integers(0, 9, ROWS), "categorical"),
        ("zip", [f"{n:05}" for n in RANDOM.integers(0, 90, ROWS)], "categorical"),
        ("customerId", RANDOM.integers(0, 400, ROWS), "an id"),
        ("No", np.arange(ROWS), "a row number"),
        (
            "key",
            [f"{n:x}-k" for n in RANDOM.integers(0, 2**60, ROWS)],
            "an id or free text: too few values repeat",
        ),
        ("born", RANDOM.permutation(TIMES), "a time"),
        ("born", RANDOM.permutation(TIMES.astype(str)), "a time"),
        ("signup_at", RANDOM.integers(16 * 10**8, 17 * 10**8, ROWS), "a time"),
        ("date", 46_082 + RANDOM.random(ROWS), "a time"),
        ("month", np.arange(ROWS) // 50 + 1, "a part of the date"),
        ("month", np.repeat(["March", "April", "May"], ROWS // 3), "a part of the date"),
        ("born_in", RANDOM.choice(["March", "April", "May"], ROWS), "categorical"),
        ("store_id", np.arange(ROWS) // 50, "categorical"),
        ("batch_id", np.arange(ROWS) // 50, "an id"),
        ("price_index", np.sort(RANDOM.normal(1_000, 20, ROWS).round()), "numeric"),
        ("spare", [None] * ROWS, "it has no values"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_column_kinds(name, values, kind):
    baseline = driftseal.fit(payments(ROWS).assign(**{name: values}))
    features = baseline.policy.input
    kinds = dict.fromkeys(features.numeric_features, "numeric")
    kinds |= dict.fromkeys(features.categorical_features, "categorical")
    assert (kinds | baseline.left_out)[name] == kind


def whole_numbers(low, high):
    return np.random.default_rng(0).integers(low, high, ROWS)


EPOCH_SIZED = whole_numbers(7 * 10**8, 2 * 10**9)
SPREADSHEET_SIZED = whole_numbers(31_000, 59_000)


def left_out(name, values):
    return driftseal.fit(payments(ROWS).assign(**{name: values})).left_out.get(name)


def is_feature(name, values):
    layout = driftseal.fit(payments(ROWS).assign(**{name: values})).policy.layout
    return name in (*layout.numeric, *layout.categorical)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("bytes_at_rest", 1_000 * EPOCH_SIZED),
        ("income_at_signup", EPOCH_SIZED),
        ("price_at_time", EPOCH_SIZED),
        ("balance_at_ts", EPOCH_SIZED),
        ("modified_bytes", EPOCH_SIZED),
        ("file_size", whole_numbers(10**9, 10**9 + 10**6)),
        ("salary_at_start_date", SPREADSHEET_SIZED),
        ("due_date_balance", SPREADSHEET_SIZED),
        ("price", whole_numbers(100, 10_000)),
        ("store_no", whole_numbers(1, 6)),
        ("store_no", whole_numbers(1_001, 1_081)),
        ("StoreKey", whole_numbers(1, 13)),
        ("Store #", whole_numbers(1, 6)),
        ("route_ref", [f"R{number}" for number in whole_numbers(1, 6)]),
        ("floor_number", whole_numbers(1, 31)),
        ("session", whole_numbers(1, 5)),
        ("id_checks", whole_numbers(0, 6)),
        ("model_year", whole_numbers(1_995, 2_024)),
        ("tenure_month", whole_numbers(0, 13)),
        ("birth_month", np.tile(["March", "May", "June"], ROWS // 3)),
        ("orders_last_week", whole_numbers(0, 9)),
        ("hour_offset", whole_numbers(-5, 5)),
        ("hr", whole_numbers(55, 120)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_feature_that_recalls_a_time_or_key_is_kept_sorted_or_not(name, values):
    assert is_feature(name, values)
    assert is_feature(name, np.sort(values))


@pytest.mark.parametrize(
    "name",
    ["views_at_launch", "rows_updated", "SalesToDate", "steps_per_epoch", "epoch_duration_ns"],
)
def test_a_word_of_time_within_a_name_makes_no_time(name):
    assert is_feature(name, EPOCH_SIZED)


def test_a_running_sum_is_a_counter():
    assert left_out("total_bytes", whole_numbers(1, 900).cumsum()) == "it only counts upwards"


@pytest.mark.parametrize(
    "name",
    [
        *("paidAt", "paid_at_ms", "price_updated_at", "price_updated_at_utc", "last_modified"),
        *("created_on", "date_of_birth", "ship_date_actual", "balance_date", "UTCDate", "Date2"),
        *("seconds_since_epoch", "valid_to_ts"),
    ],
)
def test_the_name_of_a_time_is_known_in_many_forms(name):
    assert left_out(name, EPOCH_SIZED) == "a time"


@pytest.mark.parametrize("name", ["day_of_week", "dayofweek", "DayOfWeek", "order_month", "hr"])
def test_the_name_of_a_date_part_is_known_in_many_forms(name):
    assert left_out(name, np.arange(ROWS) // 100) == "a part of the date"


def test_a_few_rising_values_are_a_counter_only_in_time_order():
    table = payments(ROWS).assign(store_no=np.arange(ROWS) // 120)
    in_time_order = driftseal.fit(table.assign(date=TIMES))
    assert in_time_order.left_out == {"store_no": "it only counts upwards"}
    assert driftseal.fit(table.assign(date=TIMES[0]), time="date").left_out == {}


def test_a_run_of_whole_numbers_alone_is_a_feature():
    baseline = driftseal.fit({"x": np.arange(100)})
    assert baseline.check({"x": np.arange(50, 150)}).finding_status == "FINDING"


def test_the_row_numbers_of_a_real_file_are_left_out():
    frames = read_reference(shared("data/tabular/bike/hour.csv.gz"))
    assert suggest(frames, Options()).left_out["instant"] == "a row number"


def test_a_column_that_only_later_windows_have_is_watched():
    windows = [payments(100, seed).assign(**{"tip": 1.5} if seed else {}) for seed in range(3)]
    assert driftseal.fit(windows).policy.input.numeric_features == ["amount", "tip"]


def test_the_time_column_and_window_length_are_found():
    baseline = driftseal.fit(payments(ROWS).assign(when=TIMES))
    content = baseline.policy.model_dump(mode="json")
    assert (content["columns"]["time"], content["window"]["length"]) == ("when", "1d")
    assert (content["input"]["calibration"]["on"], content["coverage"]["volume"]) == (
        "windows",
        None,
    )


HOURS = pd.date_range("2026-03-02", periods=28 * 24, freq="h")


@pytest.mark.parametrize(
    ("hours", "options", "length"),
    [
        (HOURS, {}, "1h"),
        (HOURS[(HOURS.day < 9) | (HOURS.day > 22)], {}, "1h"),
        (HOURS[HOURS.hour > 5], {}, "1d"),
        (HOURS[HOURS.hour > 5], {"cycle": "1d"}, "1h"),
        (HOURS[HOURS.day_of_week < 5], {}, "1w"),
    ],
    ids=["steady", "one long hole", "empty nights", "a daily cycle", "no weekends"],
)
def test_suggested_windows_are_seldom_empty(hours, options, length):
    times = hours.repeat(60)
    policy = driftseal.fit(payments(len(times)).assign(ts=times), **options).policy
    assert policy.window.length == parse_duration(length)


def test_calibration_on_a_time_column_that_is_absent_is_refused():
    policy = driftseal.fit(payments(ROWS).assign(when=TIMES)).policy
    with pytest.raises(BadInput, match=r"columns\.time.*'when'"):
        driftseal.fit(payments(ROWS), policy)


def values_of(content, prefix=""):
    for key, value in content.items():
        if isinstance(value, dict) and key != "categories":
            yield from values_of(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def test_every_value_has_a_reason_in_the_file_and_the_alphas_add_up():
    frames = read_reference(payments(ROWS).assign(ts=TIMES, risk=RANDOM.random(ROWS)))
    suggestion = suggest(
        frames,
        Options(MONITOR, segments=["region"], columns={"output": "decision", "score": "risk"}),
    )
    text = render_policy(suggestion.policy, None, suggestion.reasons)
    content = tomllib.loads(text)
    assert Policy.parse(content) == suggestion.policy
    values = {
        key: value
        for key, value in values_of(content)
        if key.split(".")[0] not in ("columns", "segments")
    }
    assert all(suggestion.reasons[key] in text for key in values.keys() - {"monitor", "version"})
    checks = sum(
        value
        for key, value in values.items()
        if key.startswith(("input", "output")) and "alpha" in key
    )
    total = 3 * checks + values["coverage.volume.alpha"]
    assert 0.0099 < total <= 0.01
    assert values["alarm.window_alpha"] == 0.01


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alpha": 0}, "between 0 and 1"),
        ({"alpha": "a"}, "alpha must be between 0 and 1, not the str 'a'"),
        ({"window": "0s"}, "longer than zero"),
        ({"cycle": "1y"}, "cycle must be"),
        ({"cycle": "1d"}, "needs a reference with a time column"),
        ({"exclude": ["amount", "region", "decision"]}, "no column to check"),
        ({"segments": "amount"}, "more than 1,000 values"),
    ],
)
def test_an_option_that_cannot_be_met_is_named(options, message):
    with pytest.raises(BadInput, match=message):
        driftseal.fit(payments(2_000), **options)


def test_the_adult_split_shows_no_drift_and_the_wines_do():
    adult = shared("data/tabular/adult")
    report = driftseal.fit(adult / "adult.data.gz").check(adult / "adult.test.gz")
    assert report.finding_status == "NO_FINDING"

    wine = shared("data/tabular/wine")
    for reference, live in (("red", "white"), ("white", "red")):
        baseline = driftseal.fit(wine / f"winequality-{reference}.csv")
        result = baseline.check(wine / f"winequality-{live}.csv").result("input")
        assert {"total sulfur dioxide", "chlorides"} < set(result["finding_features"])
