"""`report.causes`: where a finding lies, since when, how much it matters, and its best rows."""

import json
import sys

import lightgbm
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from click.testing import CliRunner
from scipy.stats import binomtest

import driftseal
from driftseal.checks.causes import learning
from driftseal.checks.causes.search import find_slice
from driftseal.checks.causes.surrogate import Prediction, Surrogate
from driftseal.checks.slice import slice_as_dict
from driftseal.cli import main
from driftseal.contracts.errors import BadPolicy
from driftseal.policy.suite import Suite
from driftseal.report.features import headline
from driftseal.rows.coded import CodedRows
from tests.support import llm
from tests.support.flights import changed, flights, scored, with_canary

ROLES = {"score": "score", "id": "id", "time": "at"}
REFERENCE = flights(6_000)
LIVE = flights(2_000, seed=1, hour=1)
TENTH = np.random.default_rng(2).random(len(LIVE)) < 0.1


@pytest.fixture(scope="module")
def baseline():
    return driftseal.fit(REFERENCE, **ROLES)


@pytest.fixture(autouse=True)
def _nothing_fails_quietly(caplog):
    yield
    assert [each.message for each in caplog.get_records("call") if each.exc_info] == []


def cause_of(report, feature):
    [cause] = [cause for cause in report.causes if cause["feature"] == feature]
    return cause


def changed_among(cause, where):
    return LIVE.id[where].isin(cause["examples"]).sum()


def test_a_clean_window_has_no_causes(baseline):
    report = baseline.check(LIVE)
    assert (report.finding_status, report.causes) == ("NO_FINDING", [])


def test_a_fault_in_one_category_is_named_with_its_rows(baseline):
    hit = LIVE.carrier == "WN"
    [cause, *_] = json.loads(json.dumps(baseline.check(changed(LIVE, "delay", hit, None)).causes))
    assert cause["summary"] == (
        f"delay is missing in all {hit.sum()} rows with carrier=WN, and in no others."
    )
    assert (cause["slice"], cause["rows"]) == ({"carrier": "WN"}, hit.sum())
    assert changed_among(cause, hit) == 10


@pytest.mark.parametrize(
    ("hit", "where"),
    [
        ((LIVE.carrier == "B6") & (LIVE.origin == "JFK"), {"carrier": "B6", "origin": "JFK"}),
        (LIVE.age.between(30, 39), {"age": "from 30 to under 40"}),
        ((LIVE.age >= 65) & (LIVE.origin == "LGA"), {"age": "65 or more", "origin": "LGA"}),
        (TENTH, {}),
    ],
)
def test_the_simplest_slice_is_named(baseline, hit, where):
    cause = cause_of(baseline.check(changed(LIVE, "noise", hit, -999.0)), "noise")
    assert cause["slice"] == where
    assert ("everywhere" in cause["summary"]) == (not where)


def test_a_revision_can_be_the_slice_of_an_input(baseline):
    live = changed(LIVE, "fare", TENTH, None).assign(model_revision=np.where(TENTH, "v2", "v1"))
    assert cause_of(baseline.check(live), "fare")["slice"] == {"model_revision": "v2"}


def test_a_shift_in_all_rows_is_not_pinned_on_a_correlated_column():
    def with_twin(table):
        return table.assign(twin=table.delay + 0.3 * table.noise).drop(columns="noise")

    live = with_twin(LIVE)
    report = driftseal.fit(with_twin(REFERENCE), **ROLES).check(
        changed(live, "delay", live.age > 0, live.delay + 0.5)
    )
    assert [(cause["feature"], cause["slice"]) for cause in report.causes] == [
        ("delay", {}),
        ("score", {}),
    ]


def test_a_change_in_the_mix_is_told_from_one_inside_a_slice(baseline):
    more_jfk = LIVE[(LIVE.origin == "JFK") | (LIVE.index % 3 == 0)]
    mixed = cause_of(baseline.check(more_jfk), "fare")
    dearer = changed(LIVE, "fare", LIVE.origin == "JFK", LIVE.fare * 5)
    inside = cause_of(baseline.check(dearer), "fare")
    assert (mixed["scope"], inside["scope"]) == ("mix", "slice")
    assert mixed["slice"] == inside["slice"] == {"origin": "JFK"}


def test_the_minute_at_which_it_began_is_given_only_if_it_began_in_the_window(baseline):
    late = LIVE["at"].dt.minute >= 37
    cause = cause_of(baseline.check(changed(LIVE, "noise", late, LIVE.noise + 3)), "noise")
    assert cause["began"] == "2026-03-01T01:37:00Z"
    assert changed_among(cause, late) == 10
    assert cause_of(baseline.check(LIVE.assign(noise=LIVE.noise + 3)), "noise")["began"] is None


def test_times_that_cannot_be_read_cost_only_the_minute():
    baseline = driftseal.fit(REFERENCE.drop(columns="id"), time="at")
    assert cause_of(baseline.check(LIVE.assign(at="soon", noise=9.0)), "noise")["began"] is None


@pytest.mark.parametrize(
    ("feature", "live"),
    [
        ("noise", changed(LIVE, "noise", TENTH, LIVE.noise + 3)),
        ("fare", changed(LIVE, "fare", TENTH, LIVE.fare * 100)),
        ("origin", changed(LIVE, "origin", TENTH, "SWF")),
        ("score", LIVE.assign(score=LIVE.score.mask(TENTH, LIVE.score / 20))),
    ],
)
def test_the_examples_are_rows_that_changed(baseline, feature, live):
    assert changed_among(cause_of(baseline.check(live), feature), TENTH) >= 8


def test_the_examples_of_token_probabilities_are_responses_that_changed():
    baseline = driftseal.fit({"top": llm.logprobs(2_000).tolist()}, logprobs="top")
    live = llm.logprobs(len(TENTH), seed=1)
    live[TENTH] = llm.logprobs(TENTH.sum(), seed=2, confidence=0.3)
    cause = baseline.check({"top": live.tolist()}).causes[0]
    assert cause["summary"].startswith("A response's ")
    assert TENTH[cause["examples"]].sum() >= 8


def test_a_broken_join_is_shown_by_the_rows_that_disagree():
    def with_twin(table):
        return table.assign(twin=table.noise + 0.1 * table.delay)

    hit = LIVE.origin == "EWR"
    live = with_twin(LIVE)
    live.loc[hit, "twin"] = live.twin[hit].to_numpy()[::-1]
    cause = driftseal.fit(with_twin(REFERENCE), **ROLES).check(live).causes[0]
    assert (cause["slice"], changed_among(cause, hit)) == ({"origin": "EWR"}, 10)


def test_a_segment_adds_a_cause_only_where_the_whole_window_has_none():
    baseline = driftseal.fit(REFERENCE, segments=["origin"], **ROLES)
    report = baseline.check(LIVE.assign(noise=LIVE.noise + 1))
    assert [cause["slice"] for cause in report.causes] == [{}]
    thinned = LIVE[(LIVE.origin != "LGA") | (LIVE.index % 4 == 0)]
    report = baseline.check(changed(thinned, "noise", thinned.origin == "LGA", thinned.noise + 0.6))
    cause = cause_of(report, "noise")
    assert cause["slice"] == {"origin": "LGA"}
    assert cause["summary"].startswith("In origin=LGA, noise is ")
    assert cause["summary"].endswith(". No smaller slice explains it.")


def test_the_search_takes_any_scores():
    hit = ((LIVE.carrier == "UA") & (LIVE.origin == "EWR")).to_numpy()
    rows = pa.table({f"categorical.{name}": LIVE[name].tolist() for name in ("carrier", "origin")})
    scores = LIVE.noise.to_numpy()
    assert slice_as_dict(find_slice(rows, scores + 3 * hit)) == {"carrier": "UA", "origin": "EWR"}
    assert find_slice(rows, scores + 3 * TENTH) == find_slice(rows, scores * np.nan) == []


def test_causes_do_not_depend_on_the_order_of_the_rows():
    baseline = driftseal.fit(REFERENCE.drop(columns="id"), score="score", time="at")
    live = flights(5_000, seed=3)
    live = with_canary(changed(live, "delay", live.carrier == "DL", live.delay + 2))
    reports = [baseline.check(rows) for rows in (live, live.sample(frac=1, random_state=0))]
    assert reports[0].causes and reports[0].to_json() == reports[1].to_json()


@pytest.mark.parametrize("odd", [1.7e308, -1.7e308, 5e-324, np.inf, np.nan])
def test_odd_numbers_are_explained_without_a_warning(baseline, odd, recwarn):
    live = LIVE.assign(delay=LIVE.delay.mask(TENTH, odd), score=LIVE.score.mask(TENTH, odd))
    assert {cause["feature"] for cause in baseline.check(live).causes} == {"delay", "score"}
    assert driftseal.fit(live, **ROLES).check(LIVE).to_json()
    assert [
        str(each.message)
        for each in recwarn
        if "/causes/" in each.filename.partition("driftseal")[2]
    ] == []


# A fault that only a slice shows


def test_a_gross_fault_is_found_in_a_slice_too_small_to_move_the_window(baseline):
    hit = (LIVE.carrier == "MQ") & (LIVE.origin == "EWR")
    report = baseline.check(changed(LIVE, "fare", hit, LIVE.fare * 8))
    figures = {each["feature"]: each for each in report.result("input")["feature_results"]}
    assert figures["fare"]["failed_tests"] == ["slice"]
    assert report.causes[0]["slice"] == {"carrier": "MQ", "origin": "EWR"}


@pytest.mark.slow
def test_slices_and_revisions_keep_within_alpha():
    """At a high alpha and the lowest floors, so that only the p-values hold findings back."""
    content = driftseal.fit(REFERENCE, alpha=0.2, **ROLES).policy.model_dump(exclude_none=True)
    content["input"]["further_tests"]["minimum_slice_distance"] = 0.01
    content["output"]["revisions"] = {"alpha": 0.1, "minimum_effect": 0.0}
    alphas = {"slice": content["input"]["further_tests"]["alpha"] / 7, "model_revision=v2": 0.1}
    seen = dict.fromkeys(alphas, 0)
    baseline = driftseal.fit(REFERENCE, content)
    for seed in range(1, 201):
        live = flights(500, seed)
        report = baseline.check(live.assign(model_revision=np.where(live.index % 5, "v1", "v2")))
        figures = report.result("input")["feature_results"]
        seen["slice"] += any("slice" in each.get("failed_tests", ()) for each in figures)
        seen["model_revision=v2"] += (
            "model_revision=v2" in report.result("output")["finding_features"]
        )
    for name, alpha in alphas.items():
        assert binomtest(seen[name], 200, alpha, "greater").pvalue > 0.05


# Impact


def test_causes_are_ranked_by_how_far_they_move_the_outputs(baseline):
    live = scored(LIVE.assign(delay=LIVE.delay + 0.5, noise=LIVE.noise + 3))
    report = baseline.check(live)
    assert [cause["feature"] for cause in report.causes] == ["delay", "score", "noise"]
    spread = np.abs(REFERENCE.score.to_numpy()[:3_000] - REFERENCE.score.to_numpy()[3_000:]).mean()
    true_impact = (live.score - LIVE.score).abs().mean() / spread
    assert report.causes[0]["impact"] == pytest.approx(true_impact, rel=0.2)
    assert report.causes[2]["impact"] < 0.01
    assert "The inputs explain this move." in report.causes[1]["summary"]


@pytest.mark.parametrize("role", ["output", "probabilities"])
def test_impact_is_learned_from_labels_and_probabilities_too(role):
    def answered(table):
        labels = pd.cut(table.score, [0, 0.3, 0.7, 1], labels=["low", "some", "high"]).astype(str)
        lists = [[score / 2, 1 - score, score / 2] for score in table.score]
        return table.drop(columns="score").assign(answer=labels if role == "output" else lists)

    baseline = driftseal.fit(answered(REFERENCE), id="id", **{role: "answer"})
    report = baseline.check(answered(scored(LIVE.assign(delay=LIVE.delay + 1, noise=7.0))))
    assert cause_of(report, "delay")["impact"] > 0.3 > 0.05 > cause_of(report, "noise")["impact"]


def test_outputs_that_moved_alone_point_at_the_model(baseline):
    [cause] = baseline.check(LIVE.assign(score=LIVE.score**3, model_revision="v2")).causes
    assert "points at the model" in cause["summary"]
    assert "The baseline has no model revision v2." in cause["summary"]
    assert cause["slice"] == {}


def test_a_fit_too_poor_to_tell_says_so():
    reference = REFERENCE.assign(score=REFERENCE.score.to_numpy()[::-1])
    report = driftseal.fit(reference, **ROLES).check(LIVE.assign(noise=5.0, age=5.0))
    assert [cause["impact"] for cause in report.causes] == [None, None]
    assert ["too little to tell" in cause["summary"] for cause in report.causes] == [True, False]
    assert "too little to tell" not in headline(report.typed_results[1])


def test_without_outputs_or_without_lightgbm_there_is_no_impact(monkeypatch):
    live = LIVE.assign(noise=5.0)
    [without_outputs] = driftseal.fit(REFERENCE.drop(columns="score")).check(live).causes
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    [without_library] = driftseal.fit(REFERENCE, **ROLES).check(live).causes
    assert without_outputs["impact"] is without_library["impact"] is None


def test_a_policy_may_give_its_own_importances(baseline):
    content = baseline.policy.model_dump(exclude_none=True)
    live = scored(LIVE.assign(delay=LIVE.delay + 0.5, noise=None))
    weighed = driftseal.fit(REFERENCE, content | {"impact": {"importances": {"noise": 0.9}}})
    report = weighed.check(live)
    assert (report.causes[0]["feature"], report.causes[0]["impact"]) == ("noise", 0.9)
    assert cause_of(report, "delay") == cause_of(baseline.check(live), "delay")
    with pytest.raises(BadPolicy, match=r"'nose' is in impact\.importances"):
        driftseal.fit(REFERENCE, content | {"impact": {"importances": {"nose": 0.9}}})


def test_the_prepared_trees_predict_what_lightgbm_does(baseline, monkeypatch):
    models = []
    train = lightgbm.train
    monkeypatch.setattr(
        lightgbm, "train", lambda *given: models.append(train(*given)) or models[-1]
    )
    rows = CodedRows(baseline.suite.reference)
    prediction = Prediction(Surrogate(learning.learn(rows)), rows, np.arange(500))
    expected = models[-1].predict(np.column_stack(list(prediction.codes.values())))
    assert prediction.outputs[0] == pytest.approx(expected, abs=1e-4)


def test_stored_arrays_give_the_same_causes_without_lightgbm(baseline, tmp_path, monkeypatch):
    live = with_canary(scored(LIVE.assign(delay=LIVE.delay + 0.5)))
    suite = baseline.suite
    np.savez(tmp_path / "prepared.npz", allow_pickle=False, **suite.prepared)
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    stored = Suite(suite.policy, suite.reference, dict(np.load(tmp_path / "prepared.npz")))
    assert driftseal.Baseline(stored).check(live).to_json() == baseline.check(live).to_json()


# Model revisions


def test_a_canary_with_inverted_scores_is_named(baseline):
    live = with_canary(LIVE)
    report = baseline.check(live)
    [cause] = report.causes
    assert (cause["slice"], cause["impact"]) == ({"model_revision": "v2"}, 1.0)
    assert changed_among(cause, live.model_revision == "v2") == 10
    assert report.result("output")["finding_features"] == ["model_revision=v2"]
    assert "its outputs run opposite to what the inputs predict" in cause["summary"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (0.3, "its score is higher"),
        (-0.3, "its score is lower"),
        (np.resize([0.4, -0.4], len(LIVE)), "its outputs stray in both directions"),
    ],
)
def test_a_canary_is_told_by_how_it_differs(baseline, change, words):
    live = LIVE.assign(
        score=LIVE.score + TENTH * change, model_revision=np.where(TENTH, "v2", "v1")
    )
    assert words in cause_of(baseline.check(live), "model_revision=v2")["summary"]


@pytest.mark.parametrize("by", ["category", "number"])
def test_the_last_of_many_columns_can_name_a_slice(by):
    def table(rows, seed):
        random = np.random.default_rng(seed)
        columns = {f"number_{at:02}": random.normal(size=rows) for at in range(70)}
        columns |= {f"category_{at:02}": random.choice(list("abcd"), rows) for at in range(70)}
        return pd.DataFrame(columns)

    live = table(600, seed=1)
    hit = live.category_69 == "c" if by == "category" else live.number_69 > 1
    live.loc[hit, "number_00"] = np.nan
    cause = cause_of(driftseal.fit(table(1_000, seed=0)).check(live), "number_00")
    assert list(cause["slice"]) == [f"{by}_69"]


def test_a_canary_that_is_only_sent_other_inputs_is_clean(baseline):
    is_canary = (LIVE.delay > 0.5) & (LIVE.index % 2 == 0)
    live = LIVE.assign(model_revision=np.where(is_canary, "v2", "v1"))
    assert live.score[is_canary].mean() > live.score[~is_canary].mean() + 0.3
    assert baseline.check(live).finding_status == "NO_FINDING"


def test_a_canary_is_compared_even_without_inputs():
    outputs = ["score", "model_revision"]
    live = LIVE.assign(
        score=LIVE.score.mask(TENTH, 0.9), model_revision=np.where(TENTH, "v2", "v1")
    )
    cause = driftseal.fit(REFERENCE[["score"]], score="score").check(live[outputs]).causes[0]
    assert cause["slice"] == {"model_revision": "v2"}
    assert "cannot tell whether other inputs explain" in cause["summary"]


def test_the_command_and_its_page_lead_with_the_cause(tmp_path):
    REFERENCE.to_csv(tmp_path / "before.csv", index=False)
    changed(LIVE, "delay", LIVE.carrier == "WN", None).to_csv(tmp_path / "after.csv", index=False)
    files = [tmp_path / "before.csv", tmp_path / "after.csv", "--html", tmp_path / "page.html"]
    arguments = ["check", *map(str, files), "--score", "score", "--id", "id"]
    printed = CliRunner().invoke(main, arguments).stdout
    page = (tmp_path / "page.html").read_text()
    assert printed.index("with carrier=WN") < printed.index("flight-1-") < printed.index("DRIFT")
    assert page.index("with carrier=WN") < page.index("flight-1-") < page.index("<h2>Drifting")
