"""Several models and settings behind one monitor."""

import pyarrow as pa
import pytest

from driftseal import fit, read_llm
from driftseal.policy.file import load_policy, render_policy
from tests.support.calls import anthropic_message, calls
from tests.support.llm import DECLARED, REQUEST, chats

HABITS = {"large": {"length": 400, "refusal": 0.01}, "small": {"length": 60, "refusal": 0.15}}


def served(model, count, seed, temperature=1, **changes):
    made = calls(count, seed, model=model, **HABITS.get(model, {}) | changes)
    return read_llm(map(anthropic_message, made), {"temperature": temperature})


def with_logprobs(model, count, seed, confidence, **settings):
    return read_llm(chats(count, seed, confidence, model=model), REQUEST | settings, **DECLARED)


def check(baseline, *parts):
    return baseline.check(pa.concat_tables(parts))


@pytest.fixture(scope="module")
def shared():
    return fit(pa.concat_tables([served("large", 1_000, 0), served("small", 1_000, 1)]))


@pytest.fixture(scope="module")
def shared_topk():
    parts = [with_logprobs("sure", 300, 0, 1.0), with_logprobs("unsure", 200, 1, 0.5)]
    return fit(pa.concat_tables([*parts, served("large", 300, 2)]))


@pytest.mark.parametrize(("large", "small"), [(40, 360), (395, 5), (400, 0)])
def test_another_mix_of_approved_models_is_clean(shared, large, small):
    report = check(shared, served("large", large, 2), served("small", small, 3))
    assert report.finding_status == "NO_FINDING"


def test_a_model_that_acts_like_the_other_is_found_and_named(shared):
    report = check(shared, served("large", 200, 2, refusal=0.15), served("small", 200, 3))
    result = report.result("behaviour")
    assert result["finding_features"] == ["refusal (large)"]
    assert result["readings"]["refusal (large)"].endswith("in the reference for large.")


def test_one_response_of_another_model_is_a_finding_of_full_effect(shared):
    report = check(shared, served("large", 399, 2, length=200), served("cheap-v0", 1, 3))
    result = report.result("behaviour")
    assert result["finding_features"] == ["model:cheap-v0", "output_tokens (large)"]
    assert (result["control_status"], result["effect"], result["corrected_p_value"]) == (
        "PASS",
        1,
        0,
    )
    expected = "The model cheap-v0 is not approved, and gave 1 of 400 responses."
    assert result["readings"]["model:cheap-v0"] == expected


def test_a_few_stray_settings_are_counted_and_many_are_named(shared):
    def result(strays):
        parts = served("large", 400 - strays, 2), served("large", strays, 3, 0.2, length=5)
        return check(shared, *parts).result("behaviour")

    few = result(12)
    assert (few["finding_status"], few["stray_responses"]) == ("NO_FINDING", 12)
    many = result(200)
    assert (many["control_status"], many["finding_features"]) == (
        "INSUFFICIENT_DATA",
        ["stray_settings"],
    )
    assert "'temperature=0.2'" in many["readings"]["stray_settings"]


def test_settings_of_one_model_have_baselines_of_their_own():
    def parts(seed, hot, cold):
        return [served("large", hot, seed), served("large", cold, seed + 1, 0, length=30)]

    baseline = fit(pa.concat_tables(parts(0, 500, 500)))
    assert check(baseline, *parts(2, 50, 350)).finding_status == "NO_FINDING"
    result = check(baseline, served("large", 300, 4, 0)).result("behaviour")
    assert result["finding_features"] == ["output_tokens (large, temperature=0)"]


def test_token_probabilities_are_compared_within_each_binding(shared_topk):
    def result(unsure_confidence):
        parts = [
            with_logprobs("sure", 40, 3, 1.0),
            with_logprobs("unsure", 200, 4, unsure_confidence),
        ]
        return check(shared_topk, *parts, served("large", 200, 5)).result("topk")

    assert result(0.5)["finding_status"] == "NO_FINDING"
    swapped = result(1.0)
    assert {name.partition(" ")[2] for name in swapped["finding_features"]} == {"(unsure)"}
    assert swapped["readings"]["topk_mass (unsure)"].endswith("in the reference (unsure).")


def test_a_stray_setting_or_another_model_is_no_error_of_the_topk_check(shared_topk):
    usual = with_logprobs("sure", 200, 3, 1.0)
    stray = check(shared_topk, usual, with_logprobs("sure", 5, 4, 3.0, temperature=0.1))
    assert stray.finding_status == "NO_FINDING"
    assert stray.result("topk")["live"]["responses_with_another_binding"] == 5
    other = check(shared_topk, usual, with_logprobs("newer", 5, 4, 1.0)).result("topk")
    assert (other["control_status"], other["finding_features"]) == ("PASS", ["model:newer"])
    assert other["effect"] == 1


def test_the_policy_can_be_written_read_and_published(shared_topk, tmp_path):
    policy = shared_topk.policy.model_copy(update={"monitor": "support/chat"})
    (tmp_path / "policy.toml").write_text(render_policy(policy))
    assert load_policy(tmp_path / "policy.toml") == policy
    assert policy.require_publishable()
    assert policy.topk.models_without_logprobs == ["large"]


def test_a_cause_shows_responses_of_its_own_binding(shared):
    large = served("large", 200, 2, refusal=0.15)
    (cause,) = check(shared, large, served("small", 200, 3)).causes
    refused = {row["llm.id"] for row in large.to_pylist() if row["llm.outcome"] == "refusal"}
    assert (cause["feature"], len(cause["examples"])) == ("refusal (large)", 10)
    assert refused.issuperset(cause["examples"])
