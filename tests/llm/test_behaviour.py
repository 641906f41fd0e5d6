"""What is read of a model's behaviour, and what the check makes of it."""

import json
import time
from dataclasses import replace

import botocore.session
import numpy as np
import pyarrow as pa
import pytest
from botocore.config import Config
from scipy.stats import norm, permutation_test, rankdata

from driftseal import fit, read_llm
from driftseal.detectors.normal_scores import normal_scores_p_value
from tests.benchmarks import behaviour as benchmark
from tests.producer.test_producer import on_the_wire
from tests.support import calls as forms
from tests.support.calls import MARKER, TOOLS, Call, anthropic_message, calls, openai_chat
from tests.support.llm import MONITOR, chats
from tests.support.model_server import model_server

FORMS = {
    forms.openai_chat: ("refusal", "filtered"),
    forms.openai_chunks: ("refusal", "filtered"),
    forms.anthropic_message: ("refusal",),
    forms.anthropic_events: ("refusal",),
    forms.converse: ("filtered",),
    forms.converse_events: ("filtered",),
}


def read(response, request=None):
    (row,) = read_llm([response], request).drop_columns("logprobs").to_pylist()
    return {name.removeprefix("llm."): value for name, value in row.items() if value is not None}


def table(count=400, seed=1, request=None, **changes):
    return read_llm(map(anthropic_message, calls(count, seed, **changes)), request)


@pytest.fixture(scope="module")
def baseline():
    return fit(table(2_000, seed=0))


# Readers


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_outcome_tool_tokens_and_model(form):
    request = {"modelId": "helper-1", "tools": [{"name": "search"}]}
    for outcome in ("answer", "tool_call", "cut_off", *FORMS[form]):
        tool = "search" if outcome == "tool_call" else None
        response = form(Call(outcome, tool))
        row = read(response, request)
        assert (row["outcome"], row.get("tools"), row["model"]) == (outcome, tool, "helper-1")
        assert (row["input_tokens"], row["output_tokens"]) == (120, 40)
        assert (row["label"] == "__ABSTAINED__") == (outcome in FORMS[form])
        assert read(json.dumps(response), request) == row
        assert MARKER not in repr(row)


@pytest.mark.parametrize(
    "form", [forms.openai_chunks, forms.anthropic_events, forms.converse_events]
)
def test_a_stream_that_breaks_off_is_no_answer(form):
    assert read(form(Call())[:1])["outcome"] == "interrupted"


@pytest.mark.parametrize(
    "failure",
    [
        openai_chat(Call("error")),
        [*forms.anthropic_events(Call())[:3], anthropic_message(Call("error"))],
        [{"contentBlockDelta": {}}, {"throttlingException": {"message": MARKER}}],
        {"object": "response", "status": "failed", "error": {"code": "server_error"}, "output": []},
        {"response": None, "error": {"code": "batch_expired"}},
        TimeoutError(MARKER),
    ],
)
def test_a_failure_is_an_error_and_never_names_the_alias_that_was_asked_for(failure):
    row = read(failure, {"model": "alias"})
    assert (row["outcome"], row["label"]) == ("error", "__ERROR__")
    assert row.get("model") != "alias"


def test_cached_and_reasoning_tokens_are_parts_of_the_totals_for_every_provider():
    anthropic = {"input_tokens": 20, "cache_read_input_tokens": 70, "output_tokens": 50}
    anthropic |= {
        "cache_creation_input_tokens": 10,
        "output_tokens_details": {"thinking_tokens": 30},
    }
    chat = {"prompt_tokens": 100, "prompt_tokens_details": {"cached_tokens": 70}}
    chat |= {"completion_tokens": 50, "completion_tokens_details": {"reasoning_tokens": 30}}
    responses = {"input_tokens": 100, "input_tokens_details": {"cached_tokens": 70}}
    responses |= {"output_tokens": 50, "output_tokens_details": {"reasoning_tokens": 30}}
    gemini = {"promptTokenCount": 100, "cachedContentTokenCount": 70}
    gemini |= {"candidatesTokenCount": 20, "thoughtsTokenCount": 30}
    for response in (
        anthropic_message(Call()) | {"usage": anthropic},
        openai_chat(Call()) | {"usage": chat},
        {"object": "response", "status": "completed", "output": [], "usage": responses},
        {"candidates": [{"finishReason": "STOP"}], "usageMetadata": gemini},
    ):
        row = read(response)
        counts = [row[f"{kind}_tokens"] for kind in ("input", "cached", "output", "reasoning")]
        assert counts == [100, 70, 50, 30]


def answer_of_responses(*output, **more):
    return {"object": "response", "status": "completed", "output": list(output)} | more


@pytest.mark.parametrize(
    ("response", "outcome", "tools"),
    [
        (answer_of_responses({"type": "function_call", "name": "f"}), "tool_call", "f"),
        (answer_of_responses({"type": "web_search_call"}), "answer", "web_search"),
        (answer_of_responses({"content": [{"type": "refusal"}]}), "refusal", None),
        (answer_of_responses(incomplete_details={"reason": "max_output_tokens"}), "cut_off", None),
        (
            {"candidates": [{"content": {"parts": [{"functionCall": {"name": "f"}}]}}]},
            "tool_call",
            "f",
        ),
        ({"candidates": [{"finishReason": "MAX_TOKENS"}]}, "cut_off", None),
        ({"promptFeedback": {"blockReason": "SAFETY"}}, "filtered", None),
        ({"error": {"code": "content_filter"}}, "filtered", None),
        ({"done": True, "done_reason": "length", "response": "x"}, "cut_off", None),
        ({"stop": True, "stop_type": "limit", "content": "x"}, "cut_off", None),
        ({"generated_text": "x", "details": {"finish_reason": "length"}}, "cut_off", None),
        ({"unknown": "form"}, None, None),
    ],
)
def test_other_providers_words_for_an_outcome(response, outcome, tools):
    row = read(response, {"tools": [{"name": "f"}]})
    assert (row.get("outcome"), row.get("tools")) == (outcome, tools)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "asked",
    [
        {"response_format": {"type": "json_object"}},
        {"output_config": {"format": {"type": "json_schema"}}},
        {"outputConfig": {"textFormat": {"type": "json_schema"}}},
        {"response_format": Call},
    ],
    ids=str,
)
def test_json_is_parsed_only_where_it_was_asked_for(form, asked):
    assert read(form(Call(text='{"a": [1, 2]}')), asked)["json"] == "parsed"
    assert read(form(Call(text='{"a": [1, 2')), asked)["json"] == "broken"
    assert "json" not in read(form(Call(text="{}")), {"response_format": {"type": "text"}})


def test_botocores_converse_and_its_stream_are_observed(site):
    call = Call("tool_call", "search")
    request = {"modelId": "helper-1", "messages": [], "inferenceConfig": {"topP": 0.5}}
    request["toolConfig"] = {
        "tools": [{"toolSpec": {"name": "search", "inputSchema": {"json": {}}}}]
    }
    policy = fit(table(100)).policy
    with model_server(lambda: call) as url, site.producer(MONITOR, policy) as producer:
        client = botocore.session.get_session().create_client(
            "bedrock-runtime",
            region_name="us-east-1",
            endpoint_url=url,
            aws_access_key_id="none",
            aws_secret_access_key="none",
            config=Config(proxies={}, defaults_mode="legacy"),
        )
        producer.observe_llm(client.converse(**request), request)
        streamed = producer.observe_llm(client.converse_stream(**request), request)
        assert list(streamed["stream"]) == forms.converse_events(call)
    whole, streamed = on_the_wire(site)[0]
    assert whole["id"] == streamed["id"] == call.id
    expected = {"llm.outcome": "tool_call", "llm.tools": "search", "llm.sampling": "top_p=0.5"}
    assert whole["categorical"] == streamed["categorical"]
    assert whole["categorical"].items() >= expected.items()
    assert whole["numeric"]["llm.latency"] == 1.25


def test_times_count_from_the_start_and_a_raised_error_is_an_error(site):
    def slowly(events):
        for event in events:
            time.sleep(0.1 if event["type"] in ("content_block_start", "message_delta") else 0)
            yield event

    def failing():
        yield forms.anthropic_events(Call())[0]
        raise ConnectionError(MARKER)

    with site.producer(MONITOR, fit(table(100)).policy) as producer:
        stream = slowly(forms.anthropic_events(Call()))
        list(producer.observe_llm(stream, started=time.time() - 2))
        with pytest.raises(ConnectionError):
            list(producer.observe_llm(failing()))
        producer.observe_llm(anthropic_message(Call()), abstained=True)
    timed, failed, declined = on_the_wire(site)[0]
    first_token = timed["numeric"]["llm.first_token"]
    assert 2.1 <= first_token <= timed["numeric"]["llm.latency"] - 0.099 < 4
    assert failed["categorical"]["llm.outcome"] == "error"
    assert declined["categorical"]["llm.outcome"] == "refusal"


# The check


def test_fit_takes_the_table_as_it_is(baseline):
    assert list(baseline.policy.checks) == ["coverage", "output", "behaviour", "breaks"]
    assert baseline.check(table()).finding_status == "NO_FINDING"


@pytest.mark.parametrize(
    ("changes", "feature", "words"),
    [
        ({"refusal": 0.08}, "refusal", "of responses are refusals"),
        ({"cut_off": 0.12}, "cut_off", "are cut off"),
        ({"tools": benchmark.WITHOUT_REFUND}, "tool:refund", "refund is no longer called"),
        ({"tools": TOOLS | {"wipe": 0.03}}, "tool:wipe", "call the tool wipe"),
        ({"length": 140}, "output_tokens", "Answers are shorter"),
    ],
)
def test_a_change_is_named_alone_and_in_words(baseline, changes, feature, words):
    report = baseline.check(table(**changes))
    result = report.result("behaviour")
    assert result["finding_features"] == [feature]
    assert words in result["readings"][feature]
    assert words in report.to_html()


def test_the_output_check_counts_abstentions_and_errors(baseline):
    live = calls(400, 1, refusal=0.5)
    result = baseline.check(read_llm(map(anthropic_message, live))).result("output")
    counts = dict(zip(result["labels"], result["live_counts"], strict=True))
    assert counts["__ABSTAINED__"] == sum(call.outcome == "refusal" for call in live)
    assert counts["__ERROR__"] == sum(call.outcome == "error" for call in live)
    assert result["finding_status"] == "FINDING"


@pytest.mark.slow
def test_power_and_false_alarms_on_a_few_baselines():
    shares = benchmark.measure(baselines=5, changed_windows=4, ordinary_windows=20)
    assert shares.pop("none") <= 0.02
    assert min(shares.values()) >= 0.949


def test_behaviour_can_be_left_out_in_part_or_whole():
    assert fit(table(), exclude=["llm.input_tokens"]).policy.behaviour.quantities == [
        "output_tokens"
    ]
    policy = fit(read_llm(chats(60)), exclude=["llm"]).policy
    assert list(policy.checks) == ["coverage", "topk", "breaks"]


def test_a_response_that_is_recorded_twice_counts_once(baseline):
    responses = [anthropic_message(call) for call in calls(400, 1) if call.outcome != "error"]
    counts = baseline.check(read_llm(responses + responses[:50])).result("coverage")["counts"]
    assert (counts["stored"], counts["duplicate"]) == (len(responses), 50)


def test_what_cannot_be_seen_is_never_clean(baseline):
    def reason(responses):
        result = baseline.check(read_llm(responses)).result("behaviour")
        assert result["finding_status"] == "UNKNOWN"
        return result["reason"]

    ordinary = list(map(anthropic_message, calls(400, 1)))
    assert "of the 20 usable responses" in reason(ordinary[:10])
    assert "of the 20 usable responses" in reason([])
    assert "come from an approved binding" in reason(ordinary + [{"unknown": 1}] * 200)
    without_usage = [response | {"usage": None} for response in ordinary]
    assert reason(without_usage) == "too few responses give input_tokens, output_tokens"


def test_only_a_change_of_speed_that_is_felt_is_a_finding():
    def timed(seed, median):
        seconds = median * np.random.default_rng(seed).lognormal(0, 0.2, 400)
        responses = map(anthropic_message, calls(400, seed))
        pairs = zip(responses, seconds.tolist(), strict=True)
        return read_llm({"response": response, "latency": taken} for response, taken in pairs)

    baseline = fit(timed(0, 2.0))
    assert baseline.check(timed(1, 2.4)).finding_status == "NO_FINDING"
    assert baseline.check(timed(1, 4.0)).result("behaviour")["finding_features"] == ["latency"]


@pytest.mark.slow
def test_hours_that_differ_in_the_reference_widen_the_limits():
    lengths = 200 * np.random.default_rng(0).lognormal(0, 0.2, 50)
    hours = [table(300, seed, length=length) for seed, length in enumerate(lengths)]

    def findings(baseline):
        return sum(baseline.check(hour).finding_status == "FINDING" for hour in hours[30:])

    shuffled = pa.concat_tables(hours[:30]).take(np.random.default_rng(0).permutation(9_000))
    calibrated = fit(hours[:30])
    assert findings(fit(shuffled)) >= 3
    assert findings(calibrated) == 0
    refusing = calibrated.check(table(300, 99, refusal=0.1)).result("behaviour")
    assert refusing["finding_features"] == ["refusal"]


def test_any_order_and_any_file_give_the_same_report(baseline, tmp_path):
    live = read_llm(
        anthropic_message(replace(call, model=f"m{at % 3}") if at < 9 else call)
        for at, call in enumerate(calls(400, 1, refusal=0.1))
    )
    live.drop_columns("logprobs").to_pandas().to_csv(tmp_path / "live.csv", index=False)
    tables = [live, live.take(np.arange(400)[::-1]), live.to_pandas(), tmp_path / "live.csv"]
    assert len({json.dumps(baseline.check(each).result("behaviour")) for each in tables}) == 1


@pytest.mark.parametrize("shift", [0, 1, 1.5])
def test_the_rank_test_agrees_with_permutations(shift):
    random = np.random.default_rng(0)
    reference = random.poisson(20, 300).astype(float)
    live = random.poisson(20 + shift, 60).astype(float)
    scores = norm.ppf(rankdata([*reference, *live]) / 361)
    samples = (scores[:300], scores[300:])
    permuted = permutation_test(
        samples, lambda _, second, axis: second.sum(axis), n_resamples=20_000, rng=random
    )
    assert normal_scores_p_value(reference, live) == pytest.approx(permuted.pvalue, rel=0.15)


def test_the_checks_of_a_route_stay_within_alpha_and_behaviour_has_most_of_it(baseline):
    policy = baseline.policy
    assert policy.behaviour.alpha == 0.0095
    assert policy.output.revisions.alpha == pytest.approx(0.1 * 0.0005)
