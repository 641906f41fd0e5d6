"""What a suggested policy catches, and leaves alone, when rows are independent."""

import numpy as np
import pandas as pd
import pytest

import driftseal
from driftseal.checks.features.feature import Signal
from driftseal.checks.features.numeric_tests import NUMERIC_TESTS
from driftseal.contracts.errors import BadInput, BadPolicy
from tests.support.samples import payments, policy


def loans(rows, seed=0):
    random = np.random.default_rng(seed)
    wealth = random.normal(size=rows)
    return pd.DataFrame(
        {
            "income": np.exp(wealth),
            "savings": wealth + random.normal(0, 0.5, rows),
            "rent": wealth + random.normal(0, 0.5, rows),
            "age": random.integers(18, 90, rows),
            "debt": np.where(random.random(rows) < 0.9, 0, random.exponential(size=rows)),
            "purpose": random.choice(
                ["car", "home", "trip", "boat"], rows, p=[0.6, 0.3, 0.095, 0.005]
            ),
            "town": [f"town {n}" for n in random.zipf(1.5, rows)],
        }
    )


@pytest.fixture(scope="module")
def baseline():
    return driftseal.fit(loans(10_000))


def every(step, value):
    return lambda column: column.mask(column.index % step == 0, value)


@pytest.mark.parametrize(
    ("feature", "fault", "test", "words"),
    [
        ("savings", every(30, 0.0), "new_value", "are exactly 0,"),
        ("age", every(25, 40), "pile_up", "are exactly 40,"),
        ("age", every(200, -1), "below_range", "range of 18 to 89, such as -1."),
        ("income", every(200, 99_999), "above_range", "such as 99999."),
        ("savings", lambda x: x.mask(x.index % 30 == 0, 2.5 + x / 100), "tails", "are above 2."),
        ("purpose", every(70, "boat"), "rare", "'boat' is"),
        ("purpose", every(50, "yacht"), "unlisted", "such as 'yacht'"),
        ("savings", lambda x: x.to_numpy()[::-1], "relation", "rank correlation with income"),
    ],
)
def test_a_fault_that_distances_miss_is_named(baseline, feature, fault, test, words):
    live = loans(2_000, 1)
    result = baseline.check(live.assign(**{feature: fault(live[feature])})).result("input")
    figures = next(each for each in result["feature_results"] if each["feature"] == feature)
    assert (result["finding_features"], test in figures["failed_tests"]) == ([feature], True)
    assert words in result["readings"][feature]
    assert 0 < result["effect"] == result["effects"][feature] <= 1


def test_columns_that_begin_to_move_together_are_a_finding(baseline):
    live = loans(500, 1).sort_values("rent").assign(age=lambda frame: np.sort(frame.age))
    assert "age" in baseline.check(live).result("input")["finding_features"]


@pytest.mark.parametrize(("reference_rows", "live_rows"), [(300, 300), (3_000, 40)])
def test_one_alpha_covers_the_whole_window(reference_rows, live_rows):
    baselines = (
        driftseal.fit(loans(reference_rows, seed), output="purpose", alpha=0.1)
        for seed in range(10)
    )
    reports = [
        each.check(loans(live_rows, 100 + 20 * n + at))
        for n, each in enumerate(baselines)
        for at in range(20)
    ]
    assert {report.control_status for report in reports} == {"PASS"}
    assert 0 < np.mean([report.finding_status == "FINDING" for report in reports]) <= 0.1


@pytest.mark.parametrize("role", ["score", "output"])
def test_a_numeric_answer_gets_an_output_check(role):
    baseline = driftseal.fit(payments(1_000), **{role: "amount"})
    assert baseline.check(payments(500, 1)).finding_status == "NO_FINDING"
    assert baseline.check(payments(500, 1, shift=0.5)).result("output")["finding_features"] == [
        "score"
    ]
    assert (
        baseline.check(payments(500, 1).drop(columns="amount")).result("output")["finding_status"]
        == "UNKNOWN"
    )


def test_falling_confidence_is_found_while_labels_hold():
    def answers(seed, sureness):
        shares = np.random.default_rng(seed).dirichlet([1 / sureness] * 3, 500)
        return {"label": shares.argmax(axis=1), "p": [*shares[:-1].tolist(), None]}

    baseline = driftseal.fit(answers(0, 5), output="label", probabilities="p")
    assert baseline.check(answers(1, 5)).finding_status == "NO_FINDING"
    found = baseline.check(answers(1, 2)).result("output")["finding_features"]
    assert found == ["confidence", "probability.0", "probability.1", "probability.2"]


def test_a_score_that_nothing_checks_is_refused():
    with pytest.raises(BadPolicy, match="nothing checks it"):
        driftseal.fit(payments(100), policy(), score="amount")


def test_labels_that_cannot_be_read_are_not_clean():
    table = {"label": ["x" * 300] * 90 + ["yes"] * 10}
    assert driftseal.fit(table, output="label").check(table).finding_status == "UNKNOWN"


def test_rows_of_a_segment_that_the_policy_lacks_are_not_clean():
    report = driftseal.fit(payments(1_000), segments=["region"]).check(
        payments(500, 1).replace("us", "apac")
    )
    assert "in no segment of region" in report.result("coverage")["reason"]
    assert report.result("input")["finding_features"] == ["region"]


def test_an_often_empty_column_does_not_keep_small_windows_unknown():
    def table(rows, seed):
        return payments(rows, seed).assign(
            tip=lambda frame: frame.amount.where(frame.index % 20 == 0)
        )

    assert driftseal.fit(table(2_000, 0)).check(table(60, 1)).finding_status == "NO_FINDING"


def test_an_empty_reference_under_a_policy_is_insufficient():
    report = driftseal.fit(payments(0), policy()).check(payments(100))
    assert [report.result(check)["control_status"] for check in ("input", "output")] == [
        "INSUFFICIENT_DATA"
    ] * 2
    assert (
        sum(report.result("output")["live_counts"]) == report.result("output")["live_count"] == 100
    )


def tagged(seed, rows, labels):
    rare = np.random.default_rng(seed).integers(labels, size=rows)
    return [["common", f"rare {number}"] for number in rare]


@pytest.mark.parametrize(("rows", "labels"), [(3_000, 300), (200, 150)])
def test_labels_that_the_list_lacks_are_drift_only_beyond_what_the_reference_foretells(
    rows, labels
):
    baseline = driftseal.fit({"tags": tagged(0, rows, labels)}, output="tags")
    for seed in (1, 2, 3):
        assert baseline.check({"tags": tagged(seed, rows, labels)}).finding_status == "NO_FINDING"

    live = tagged(4, rows, labels)
    live[::2] = [[*tags, "new"] for tags in live[::2]]
    found = baseline.check({"tags": live}).result("output")["finding_features"]
    assert found == ["label.has:__OTHER__"]


def test_unlisted_labels_that_vanish_are_drift():
    baseline = driftseal.fit({"tags": tagged(0, 3_000, 300)}, output="tags")
    listed = set(baseline.policy.output.labels)
    live = [[tag for tag in tags if tag in listed] for tags in tagged(1, 3_000, 300)]
    found = baseline.check({"tags": live}).result("output")["finding_features"]
    assert found == ["label.has:__OTHER__"]


@pytest.mark.parametrize(
    ("cell", "cause"),
    [([-2.5, 3.1], "numbers from 0 to 1"), ("high", "numbers from 0 to 1"), (None, "no values")],
)
@pytest.mark.parametrize("with_policy", [False, True])
def test_a_reference_without_usable_probabilities_is_refused(cell, cause, with_policy):
    own_policy = None
    if with_policy:
        own_policy = driftseal.fit({"p": [[0.3, 0.7]] * 50}, probabilities="p").policy
    with pytest.raises(BadInput, match=f"probabilities column .*{cause}"):
        driftseal.fit({"p": [cell] * 50}, own_policy, probabilities="p")


def test_one_row_cannot_show_a_large_effect():
    baseline = driftseal.fit({"town": ["a", "b"] * 20_000})
    effects = {}
    for rows in (1, 3, 10, 100):
        result = baseline.check({"town": ["new"] * rows}).result("input")
        assert result["finding_features"] == ["town"]
        effects[rows] = round(result["effect"], 2)
    assert effects == {1: 0.05, 3: 0.37, 10: 0.74, 100: 1}


def test_one_value_among_many_rows_cannot_show_a_large_effect():
    tips = np.random.default_rng(0).random(100_000)
    tips[::2] = np.nan
    tips[1::4] = np.nan
    live = [1e6] + [None] * 19
    result = driftseal.fit({"tip": tips}).check({"tip": live}).result("input")
    assert result["finding_features"] == ["tip"]
    assert result["effect"] == 0.05


def test_an_added_test_is_run_and_takes_its_part_of_the_alpha(monkeypatch):
    def corrected_p_value():
        return driftseal.fit(table).check(table).result("input")["corrected_p_value"]

    table = {"x": np.random.default_rng(0).random(100)}
    monkeypatch.setitem(NUMERIC_TESTS, "added", lambda _: Signal(0.5, True, 1e-4, (0.0,)))
    among_ten = corrected_p_value()
    monkeypatch.setitem(NUMERIC_TESTS, "quiet", lambda _: None)
    assert corrected_p_value() == pytest.approx(among_ten * 11 / 10, rel=1e-4)
