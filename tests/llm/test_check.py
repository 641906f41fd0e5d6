"""The top-k check, through `fit` and `check`."""

import json
import math

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.stats import ks_2samp

from driftseal import fit, read_llm, topk_features
from driftseal.contracts.binding import BINDING_FIELDS
from driftseal.contracts.errors import BadInput, BadPolicy
from driftseal.detectors.topk import FEATURES
from tests.support.llm import DECLARED, REQUEST, chat, chats, logprobs
from tests.support.machine import shared


@pytest.fixture(scope="module")
def bare():
    return fit({"lp": logprobs(1_000)}, logprobs="lp")


@pytest.fixture(scope="module")
def bound():
    """As a policy without `minimum_compared_share` has it: no response may stray."""
    reference = read_llm(chats(400), REQUEST, **DECLARED).select(["logprobs"])
    return fit(reference, with_topk(fit(reference), minimum_compared_share=None))


def statuses(result):
    return result["control_status"], result["finding_status"]


def topk_result(baseline, live):
    return baseline.check(live).result("topk")


def cells(count=100, **options):
    table = read_llm(chats(count, seed=1, **options), REQUEST, **DECLARED)
    return table["logprobs"].combine_chunks().to_pylist(maps_as_pydicts="strict")


def with_topk(baseline, **changes):
    policy = baseline.policy.model_dump(exclude_none=True)
    return policy | {"topk": policy["topk"] | changes}


def test_the_same_model_is_clean_and_a_weaker_one_is_found(bare):
    same = topk_result(bare, {"lp": logprobs(300, seed=1)})
    assert statuses(same) == ("PASS", "NO_FINDING")
    weaker = bare.check({"lp": logprobs(300, seed=1, confidence=0.8)}).result("topk")
    assert (weaker["finding_status"], weaker["finding_features"]) == ("FINDING", sorted(FEATURES))
    assert weaker["effect"] == max(weaker["effects"].values()) > 0.2
    assert sum(weaker["charts"]["topk_mass"]["live"]) == 300


@pytest.mark.parametrize(
    ("statistic", "reduce"), [("mean", np.mean), ("lowest", min), ("highest", max)]
)
def test_the_test_is_scipys_on_one_value_a_response(statistic, reduce):
    def by_response(responses, feature):
        values = []
        for response in responses:
            positions = [topk_features(position, requested_top_k=5) for position in response]
            values.append(reduce([features[feature] for features in positions]))
        return values if statistic == "mean" else np.round(values, 6)

    reference = logprobs(80, positions=3)
    live = logprobs(50, seed=1, positions=3)
    baseline = fit({"lp": reference}, logprobs="lp")
    for result in topk_result(baseline, {"lp": live})["feature_results"]:
        before = by_response(reference, result["feature"])
        after = by_response(live, result["feature"])
        test = result["statistics"][statistic]
        assert test["p_value"] == pytest.approx(ks_2samp(before, after).pvalue, abs=1e-7)
        assert test["live_mean"] == pytest.approx(np.mean(after), abs=1e-7)


def test_a_change_that_leaves_the_means_alone_is_found():
    def responses(seed, spread):
        means = np.random.default_rng(seed).uniform(0.55, 0.65, (300, 1))
        first = means + np.array([-spread, spread])
        return {"lp": np.log(np.stack([first, np.full_like(first, 0.1)], axis=2))}

    baseline = fit(responses(0, 0.05), logprobs="lp")
    margin = topk_result(baseline, responses(1, 0.1))["feature_results"][-1]
    assert (margin["finding"], margin["statistics"]["mean"]["finding"]) == (True, False)


def test_false_alarms_on_a_real_models_output_stay_within_alpha():
    pool = np.load(shared("data/arrays/distilgpt2-top5.npz"))["logprobs"]
    random = np.random.default_rng(0)
    suite = fit({"lp": pool}, logprobs="lp", alpha=0.05).suite
    rows = suite.reference["topk"]
    alarms = 0
    for _ in range(100):
        order = random.permutation(len(pool))
        baseline = fit({"lp": rows.take(order[:1_500])}, suite.policy)
        alarms += baseline.check({"lp": rows.take(order[-300:])}).finding_status != "NO_FINDING"
    assert alarms <= 5


def test_windows_that_differ_by_their_prompts_raise_the_floor():
    mixes = np.random.default_rng(0).lognormal(0, 0.08, 60)
    windows = [{"lp": logprobs(300, seed, mix, positions=4)} for seed, mix in enumerate(mixes)]
    pooled = fit({"lp": np.concatenate([window["lp"] for window in windows[:30]])}, logprobs="lp")
    calibrated = fit(windows[:30], logprobs="lp")

    def findings(baseline):
        return sum(baseline.check(window).finding_status == "FINDING" for window in windows[30:])

    assert findings(pooled) >= 5
    assert findings(calibrated) <= 1
    weaker = {"lp": logprobs(300, 99, 0.55, positions=4)}
    assert calibrated.check(weaker).finding_status == "FINDING"


@pytest.mark.parametrize("field", BINDING_FIELDS)
def test_a_changed_or_missing_field_is_named_and_never_clean(bound, field):
    live = cells()
    assert bound.check({"logprobs": live}).finding_status == "NO_FINDING"
    live[7]["binding"][field] = "other"
    changed = bound.check({"logprobs": live}).result("topk")
    assert statuses(changed) == ("ERROR", "UNKNOWN")
    assert f"{field} is 'other' in 1 of 100 responses" in changed["reason"]
    assert changed["live"]["responses"] == 99
    assert changed["live"]["responses_with_another_binding"] == 1

    del live[7]["binding"][field]
    missing = bound.check({"logprobs": live}).result("topk")
    assert statuses(missing) == ("INSUFFICIENT_DATA", "UNKNOWN")
    assert missing["missing_fields"] == {field: 1}
    assert field in missing["reason"]


def test_another_binding_does_not_hide_drift_under_the_approved_one(bound):
    live = cells(200, confidence=0.6) + cells(20, model="newer")
    result = topk_result(bound, {"logprobs": live})
    assert result["control_status"] == "ERROR"
    assert result["finding_features"] == sorted([*FEATURES, "model:newer"])
    assert set(result["changed_fields"]) == {"model", "revision"}


def test_a_policy_cannot_approve_a_binding_that_its_reference_contradicts(bound):
    newer = bound.policy.topk.binding.stated | {"model": "newer", "revision": "newer"}
    baseline = fit({"logprobs": cells()}, with_topk(bound, binding=newer))
    result = topk_result(baseline, {"logprobs": cells(model="newer")})
    assert statuses(result) == ("INSUFFICIENT_DATA", "UNKNOWN")
    expected = (
        "the reference has 0 of the 50 usable responses needed; "
        "in the reference, model is 'helper-2026-01'"
    )
    assert expected in result["reason"]


def test_truncated_lists_are_tolerated_only_within_the_policys_coverage(bare):
    live = logprobs(100, seed=1).tolist()
    for response in live[:20]:
        response[0] = response[0][:3]
    assert bare.check({"lp": live}).finding_status == "NO_FINDING"
    for response in live:
        response[0] = response[0][:3]
    result = bare.check({"lp": live}).result("topk")
    assert statuses(result) == ("INSUFFICIENT_DATA", "UNKNOWN")
    assert result["reason"] == "only 1,100 of 1,200 positions are usable (100 short)"


def test_bad_positions_are_counted_by_reason(bare):
    good = [-0.5, -2, -3, -4, -5]
    bad = [
        [],
        None,
        good[:4],
        [0, *[-9999] * 4],
        [-0.1, -3, -4, -5, -3.4e38],
        [0.1, *good[1:]],
        [-0.1] * 5,
    ]
    bad += [[math.nan, *good[1:]], [None, *good[1:]], [*good[:4], -math.inf]]
    responses = [[good, [-9999, *good], *bad], None, [], "text"]
    live = topk_result(bare, {"lp": responses})["live"]
    assert (live["responses"], live["usable_responses"]) == (4, 1)
    assert (live["positions"], live["usable_positions"]) == (13, 2)
    counted = {reason: count for reason, count in live["unusable_positions"].items() if count}
    assert counted == {"absent": 2, "short": 1, "padded": 2, "invalid": 6}


def test_failed_calls_count_against_coverage_and_not_as_another_binding(bound):
    def check(failures):
        responses = chats(100, seed=1) + [{"error": {"message": "overloaded"}}] * failures
        return bound.check(read_llm(responses, REQUEST, **DECLARED)).result("topk")

    assert statuses(check(2)) == ("PASS", "NO_FINDING")
    assert check(20)["reason"] == "only 100 of 120 responses have a usable position"


def test_a_server_that_rounds_gets_tolerances_in_the_policy(bare):
    rounded = logprobs(200, confidence=3).round(4)
    rounded[0, 0] = [1e-7, -17, -18, -19, -20]
    baseline = fit({"lp": rounded}, logprobs="lp")
    assert baseline.policy.topk.mass_tolerance > bare.policy.topk.mass_tolerance == 1e-6
    live = baseline.check({"lp": rounded}).result("topk")["live"]
    assert (live["usable_positions"], live["clamped_positions"]) == (2_400, 1)
    assert bare.check({"lp": rounded}).result("topk")["live"]["unusable_positions"]["invalid"] > 10


def test_vllm_chat_is_measured_on_one_candidate_fewer():
    reference = read_llm(chats(60), REQUEST, **DECLARED | {"provider": "vllm"})
    assert fit(reference, logprobs="logprobs").policy.topk.top_k == 4


@pytest.mark.parametrize(
    "live", [{"lp": []}, {"lp": [None] * 40}, {"lp": [[]] * 40}, {"other": [1] * 40}]
)
def test_a_window_without_numbers_is_unknown(bare, live):
    result = bare.check(live).result("topk")
    assert statuses(result) == ("INSUFFICIENT_DATA", "UNKNOWN")
    assert "the window has 0 of the 30 usable responses needed" in result["reason"]


@pytest.mark.parametrize(
    "reference", [[[-0.1, -0.2]] * 60, [chat([[-1.0, -2.0]])] * 60, [1.5] * 60]
)
def test_a_column_of_another_shape_is_refused(reference):
    with pytest.raises(BadInput, match="no usable top-k log probabilities"):
        fit({"lp": reference}, logprobs="lp")


@pytest.mark.parametrize(
    "binding", [{"requested_top_k": 3}, {"requested_top_k": "x"}, {"logprobs_mode": "raw_logits"}]
)
def test_a_binding_that_cannot_be_measured_is_refused(bare, binding):
    with pytest.raises(BadPolicy, match=next(iter(binding))):
        fit({"lp": logprobs(60)}, with_topk(bare, binding=binding))


def test_every_kind_of_table_and_any_order_give_the_same_report(bare, bound, tmp_path):
    live = logprobs(60, seed=1)
    lists = live.tolist()
    pd.DataFrame({"lp": lists}).to_parquet(tmp_path / "live.parquet")
    pd.DataFrame({"lp": map(json.dumps, lists)}).to_csv(tmp_path / "live.csv", index=False)
    tables = [kind({"lp": lists}) for kind in (dict, pd.DataFrame, pl.DataFrame, pa.table)]
    tables += [
        tmp_path / "live.parquet",
        pd.read_parquet(tmp_path / "live.parquet"),
        tmp_path / "live.csv",
    ]
    tables += [
        {"lp": live[::-1]},
        pa.table({"lp": lists + lists}).slice(60),
        pd.DataFrame({"lp": list(live)}),
    ]
    assert len({bare.check(table).to_json() for table in tables}) == 1

    table = read_llm(chats(60, seed=1), REQUEST, **DECLARED)
    lines = [json.dumps({"logprobs": cell}) for cell in cells(60)]
    (tmp_path / "live.jsonl").write_text("\n".join(lines))
    tables = [table, table.to_pandas(), pl.from_arrow(table), tmp_path / "live.jsonl"]
    assert len({bound.check(table).to_json() for table in tables}) == 1


def chats_with_tool_calls(seed):
    """Of 400 responses, the first 120 call a tool, and so have no log probabilities."""
    responses = chats(400, seed)
    call = {"id": "1", "type": "function", "function": {"name": "f", "arguments": "{}"}}
    for response in responses[:120]:
        response["choices"][0] |= {"message": {"tool_calls": [call]}, "logprobs": None}
    return responses


@pytest.fixture(scope="module")
def with_tool_calls():
    return fit(read_llm(chats_with_tool_calls(0), REQUEST, **DECLARED), logprobs="logprobs")


@pytest.mark.parametrize("candidates", [2, 0])
def test_room_left_for_tool_calls_hides_no_cut_lists(with_tool_calls, candidates):
    responses = chats_with_tool_calls(1)
    intact = with_tool_calls.check(read_llm(responses, REQUEST, **DECLARED))
    assert intact.finding_status == "NO_FINDING"
    for response in responses[120:260]:
        for position in response["choices"][0]["logprobs"]["content"][::2]:
            del position["top_logprobs"][candidates:]
    cut = with_tool_calls.check(read_llm(responses, REQUEST, **DECLARED))
    assert cut.finding_status != "NO_FINDING"


def test_room_left_for_tool_calls_hides_no_absent_log_probabilities(with_tool_calls):
    responses = chats(400, seed=1)
    for response in responses[:100]:
        response["choices"][0]["logprobs"] = None
    result = topk_result(with_tool_calls, read_llm(responses, REQUEST, **DECLARED))
    assert statuses(result) == ("INSUFFICIENT_DATA", "UNKNOWN")
    assert "25.0% of a response's positions are absent" in result["reason"]


@pytest.mark.parametrize(
    "setting",
    [
        {"config": {"response_json_schema": {"type": "object"}}},
        {"extra_body": {"regex": "a+"}},
        {"extra_body": {"ebnf": "root ::= 'a'"}},
        {"extra_body": {"guided_grammar": "root ::= 'a'"}},
        {"reasoning_effort": "high"},
        {"tool_choice": "required"},
    ],
    ids=str,
)
@pytest.mark.parametrize("form", [dict, json.dumps])
def test_a_setting_that_changes_the_candidates_changes_the_binding(bound, setting, form):
    def status(request):
        live = read_llm(chats(100, 1), form(request), **DECLARED)
        return topk_result(bound, live)["control_status"]

    assert (status(REQUEST), status(REQUEST | setting)) == ("PASS", "ERROR")
