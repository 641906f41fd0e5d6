import tomllib

import numpy as np
import pandas as pd
import pytest

import driftseal
from driftseal.contracts.errors import BadInput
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
        ("spare", [None] * ROWS, "it has no values"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_column_kinds(name, values, kind):
    baseline = driftseal.fit(payments(ROWS).assign(**{name: values}))
    features = baseline.policy.input
    kinds = dict.fromkeys(features.numeric_features, "numeric") | dict.fromkeys(
        features.categorical_features, "categorical"
    )
    assert (kinds | baseline.left_out)[name] == kind


def test_a_run_of_whole_numbers_alone_is_a_feature():
    assert (
        driftseal.fit({"x": np.arange(100)}).check({"x": np.arange(50, 150)}).finding_status
        == "FINDING"
    )


def test_the_row_numbers_of_a_real_file_are_left_out():
    assert (
        suggest(read_reference(shared("data/tabular/bike/hour.csv.gz")), Options()).left_out[
            "instant"
        ]
        == "a row number"
    )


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
    assert (
        0.0099
        < 3 * checks + values["coverage.volume.alpha"]
        <= 0.01
        == values["alarm.window_alpha"]
    )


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
def test_a_wish_that_cannot_be_met_is_named(options, message):
    with pytest.raises(BadInput, match=message):
        driftseal.fit(payments(2_000), **options)


def test_the_adult_split_shows_no_drift_and_the_wines_do():
    adult, wine = shared("data/tabular/adult"), shared("data/tabular/wine")
    assert (
        driftseal.fit(adult / "adult.data.gz").check(adult / "adult.test.gz").finding_status
        == "NO_FINDING"
    )
    for reference, live in (("red", "white"), ("white", "red")):
        report = driftseal.fit(wine / f"winequality-{reference}.csv").check(
            wine / f"winequality-{live}.csv"
        )
        assert {"total sulfur dioxide", "chlorides"} < set(
            report.result("input")["finding_features"]
        )
