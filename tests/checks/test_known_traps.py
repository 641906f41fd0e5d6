"""Small inputs that have broken drift monitors, each under a suggested policy."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import driftseal
from driftseal.checks.window import Window
from driftseal.policy.suite import Suite
from tests.support.conformance import INPUT


def repeated(**counts):
    return [value for value, count in counts.items() for _ in range(count)]


def compare(reference, live, policy=None):
    """The report, and the figures of the one column."""
    report = driftseal.fit({"x": reference}, policy).check({"x": live})
    json.dumps(report.results, allow_nan=False)
    return report, report.result("input")["feature_results"][0]


def listing(*values):
    features = {
        "numeric_features": [],
        "categorical_features": ["x"],
        "categories": {"x": list(values)},
    }
    return {
        "input": INPUT["policy"] | features | {"minimum_reference_rows": 1, "minimum_live_rows": 1}
    }


@pytest.mark.parametrize(
    ("value", "distance"),
    [("k", "jensen_shannon_distance"), (3.5, "ks_statistic"), (0, "ks_statistic")],
)
def test_a_constant_column_is_clean(value, distance):
    report, x = compare([value] * 50, [value] * 20)
    assert (report.finding_status, x[distance]) == ("NO_FINDING", 0)


@pytest.mark.parametrize(
    ("before", "after"), [("k", "j"), (2015, 2016), (20260304, 20260305), (0.5, 0.5004)]
)
def test_another_constant_is_a_finding(before, after):
    assert compare([before] * 50, [after] * 20)[0].finding_status == "FINDING"


@pytest.mark.parametrize("times", [1, 50])
def test_an_empty_column_is_unmeasured_and_a_finding_and_hides_no_other(times):
    baseline = driftseal.fit({"x": [1, 2, 3, 4] * times, "y": [1, 2, 3, 4] * times})
    report = baseline.check({"x": [None] * 4 * times, "y": [101, 102, 103, 104] * times})
    x = report.result("input")["feature_results"][0]
    assert (x["state"], x["missing_rate_delta"], x["failed_tests"]) == (
        "INSUFFICIENT_DATA",
        1,
        ["missing"],
    )
    assert (report.finding_status, report.result("input")["finding_features"]) == (
        "FINDING",
        ["x", "y"],
    )


def test_new_nulls_are_drift():
    _, x = compare(list(range(10)) * 10, list(range(10)) * 6 + [None] * 40)
    assert (x["ks_statistic"], x["missing_rate_delta"], x["failed_tests"]) == (0, 0.4, ["missing"])


def test_a_null_does_not_respell_numbered_categories():
    report, _ = compare(
        pd.Series([1, 2, 1, 2]), pd.Series([1, 2, 1, None]), listing("1", "2", "__MISSING__")
    )
    assert (report.control_status, report.result("input")["charts"]["x"]["live"]) == (
        "PASS",
        [2, 1, 1],
    )


def test_a_number_among_text_equals_its_spelling():
    report, x = compare(["red", 7, "blue"] * 20, ["red", "7", "blue"] * 20)
    assert (report.finding_status, x["jensen_shannon_distance"]) == ("NO_FINDING", 0)


@pytest.mark.parametrize("times", [5, 500])
def test_an_unseen_category_is_counted_and_a_finding(times):
    report, x = compare(["a", "b"] * times, ["a", "z"] * times)
    assert (report.finding_status, x["unlisted_values"]) == ("FINDING", {"z": times})


@pytest.mark.parametrize("order", [1, -1])
def test_a_new_class_weighs_as_much_as_a_vanished_one(order):
    _, x = compare(*[repeated(a=60, b=60), repeated(a=40, b=40, c=40)][::order])
    assert (round(x["jensen_shannon_distance"], 4), x["most_changed"], x["finding"]) == (
        0.4369,
        "c",
        True,
    )


@pytest.mark.parametrize(
    ("reference", "live", "distance", "status"),
    [
        ({"a": 30, "b": 90}, {"a": 10, "b": 30}, 0, "NO_FINDING"),
        ({"a": 49_947, "b": 50_053}, {"a": 49_948, "b": 50_054}, 0, "NO_FINDING"),
        ({"a": 50}, {"b": 50}, 1, "FINDING"),
        ({"a": 99_999, "b": 1}, {"a": 99_999, "c": 1}, 0.00316, "NO_FINDING"),
    ],
)
def test_js_distances(reference, live, distance, status):
    report, x = compare(repeated(**reference), repeated(**live))
    assert (round(x["jensen_shannon_distance"], 5), report.finding_status) == (distance, status)


@pytest.mark.parametrize(("categories", "rows"), [(50, 200), (10, 100)])
def test_small_categories_are_quiet(categories, rows):
    samples = np.random.default_rng(0).choice([f"c{n}" for n in range(categories)], (100, 2, rows))
    assert sum(compare(*pair)[0].finding_status != "NO_FINDING" for pair in samples) <= 3


@pytest.mark.parametrize("rows", [500, 200_000])
def test_a_tiny_shift_is_no_finding_at_any_size(rows):
    grid = np.arange(rows) / rows
    assert compare(grid, grid + 0.01)[0].finding_status == "NO_FINDING"


def test_a_stored_baseline_of_400_columns_gives_the_results_of_the_raw_data():
    random = np.random.default_rng(0)
    reference, *windows = (pd.DataFrame(random.normal(size=(100, 400))) for _ in range(4))
    baseline = driftseal.fit(reference)
    stored = driftseal.Baseline(
        Suite(baseline.policy, baseline.suite.reference, baseline.suite.prepared)
    )
    assert all(
        stored.check(window).to_json() == baseline.check(window).to_json() for window in windows
    )
    assert len(stored.suite.run(Window.whole(stored.suite.reference))[1].feature_results) == 400


def test_the_minimum_size_counts_observed_values():
    mostly_empty = [1.5] + [None] * 999
    for reference in (np.linspace(0, 3, 1_000), mostly_empty):
        report, x = compare(reference, mostly_empty)
        assert (report.control_status, x["live_observed"]) == ("INSUFFICIENT_DATA", 1)


@pytest.mark.parametrize("bad", ["n/a!", np.inf, -np.inf])
def test_text_and_infinity_among_numbers_are_invalid(bad):
    values = np.linspace(0, 1, 200).tolist()
    _, x = compare(values, values + [bad] * 20)
    assert (x["live_invalid"], x["live_missing"], x["failed_tests"]) == (20, 0, ["invalid"])


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: x.astype("float32"),
        lambda x: x.astype("float16"),
        lambda x: x.round(4),
        lambda x: (x + 0.1) - 0.1,
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_repeated_values_at_another_precision_are_the_same(convert, order):
    values = np.random.default_rng(0).integers(1, 6, 2_000) / 7
    report, x = compare(*[values, convert(values)][::order])
    assert (report.finding_status, x["ks_statistic"]) == ("NO_FINDING", 0)


@pytest.mark.parametrize("order", [1, -1])
def test_fewer_decimals_are_no_pile_up(order):
    values = np.random.default_rng(0).normal(size=5_000)
    assert compare(*[values, values.round(1)][::order])[0].finding_status == "NO_FINDING"


def test_another_spelling_is_counted_and_no_drift():
    report, x = compare(
        ["Paris", "Zürich", ">50K", "1"] * 25, [" paris", "Zu\u0308rich", ">50K.", "1.0"] * 25
    )
    assert (report.finding_status, x["jensen_shannon_distance"], x["live_respelled"]) == (
        "NO_FINDING",
        0,
        50,
    )


@pytest.mark.parametrize(("listed", "other"), [("3.1", "3.10"), ("01234", "1234"), ("eu", "EU")])
def test_the_standards_keys_alone_take_spelling_literally(listed, other):
    assert compare([listed], [other], listing(listed))[0].control_status == "ERROR"


def test_the_headline_is_the_corrected_least_p_value():
    random = np.random.default_rng(0)
    reference, live = (pd.DataFrame(random.normal(size=(400, 10))) for _ in range(2))
    result = driftseal.fit(reference).check(live + ([0.45] + [0] * 9)).result("input")
    first = result["feature_results"][0]
    assert result["finding_features"] == ["0"]
    corrected = first["p_value"] * result["alpha"] / first["corrected_alpha"]
    assert result["corrected_p_value"] == pytest.approx(corrected, abs=1e-6)


NUMBERS = st.lists(st.one_of(st.floats(), st.none(), st.integers(-3, 3)), min_size=1, max_size=40)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=40)
@given(st.lists(NUMBERS, min_size=1, max_size=6), NUMBERS, st.randoms())
def test_any_numbers_give_a_result_that_is_json_and_ignores_row_order(windows, live, random):
    def table(values):
        return {"x": np.array(values, float), "y": [str(value)[0] for value in values]}

    baseline = driftseal.fit([table(values) for values in windows])
    report = baseline.check(table(live))
    assert report.control_status != "ERROR"
    assert report.to_json() == baseline.check(table(random.sample(live, len(live)))).to_json()


@pytest.mark.parametrize("known", [1, 2, 4, 6])
def test_a_few_reference_values_make_no_clean_window_a_finding(known):
    random = np.random.default_rng(known)

    def table(rows):
        values = random.normal(size=(rows, 10))
        values[1:, :3][random.random((rows - 1, 3)) < 0.5] = np.nan
        return pd.DataFrame(values)

    assert {driftseal.fit(table(known)).check(table(200)).finding_status for _ in range(10)} == {
        "UNKNOWN"
    }


def test_columns_of_lists_and_of_durations_are_checked():
    seconds = np.random.default_rng(0).random(200)
    table = pd.DataFrame({"tags": [["a", "b"]] * 200, "wait": pd.to_timedelta(seconds, "s")})
    baseline = driftseal.fit(table, segments=None)
    assert baseline.left_out == {}
    assert baseline.check(table.assign(tags=[["a"]] * 200)).finding_status == "FINDING"
    assert baseline.check(table).finding_status == "NO_FINDING"
    assert baseline.check(table.assign(wait=table["wait"] * 2)).result("input")[
        "finding_features"
    ] == ["wait"]


@pytest.mark.parametrize(
    ("reference", "options", "cause"),
    [
        ({"x": [0.5] * 50, "y": [None] * 50}, {"output": "y"}, "output column has no values"),
        ({"x": [0.5] * 50}, {"output": ["x"]}, "output takes the name of one column"),
        ([[0.5, 1.0]] * 50, {}, "give vectors as one 2-D array"),
        (np.ones(50), {}, r"not one of shape \(50,\)"),
    ],
)
def test_a_reference_that_cannot_serve_is_refused_with_the_cause(reference, options, cause):
    with pytest.raises(driftseal.DriftsealError, match=cause):
        driftseal.fit(reference, **options)


def test_of_two_categories_that_moved_equally_the_first_is_named_on_any_processor():
    baseline = driftseal.fit({"region": ["eu"] * 173 + ["us"] * 187})
    for eu in range(20, 41):
        result = baseline.check({"region": ["eu"] * eu + ["us"] * (60 - eu)}).result("input")
        assert result["feature_results"][0]["most_changed"] == "eu"
