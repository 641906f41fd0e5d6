"""Responses that are easily misread, and names that the model or the request made up."""

import json

import pyarrow as pa
import pytest

from driftseal import fit, read_llm
from driftseal.contracts.errors import BadInput
from tests.llm.test_behaviour import answer_of_responses, read
from tests.support.calls import Call, anthropic_message, calls, converse, openai_chat
from tests.support.llm import DECLARED, REQUEST, chats

USUAL = {"model": "alias", "temperature": 1}
STRAY = USUAL | {"temperature": 2}


def lookup():
    """A tool, as some SDKs take it."""


def table(made, request=USUAL):
    return read_llm(map(openai_chat, made), request)


def behaviour(baseline, *parts):
    return baseline.check(pa.concat_tables(parts)).result("behaviour")


def cut_off(count):
    return table([Call("cut_off") for _ in range(count)], STRAY)


@pytest.fixture(scope="module")
def baseline():
    return fit(table(calls(2_000)))


@pytest.mark.parametrize(
    "offer",
    [
        {"tools": [{"type": "function", "function": {"name": "lookup"}}]},
        {"tools": [{"name": "lookup"}]},
        {"tools": [{"type": "namespace", "name": "crm", "tools": [{"name": "lookup"}]}]},
        {"tools": [{"functionDeclarations": [{"name": "lookup"}]}]},
        {"config": {"tools": [lookup]}},
        {"functions": [{"name": "lookup"}]},
        {"toolConfig": {"tools": [{"toolSpec": {"name": "lookup"}}]}},
    ],
)
def test_only_the_name_of_an_offered_tool_is_kept(offer):
    def kept(name):
        return read(openai_chat(Call("tool_call", name)), offer)["tools"]

    assert (kept("lookup"), kept("ssn_123-45-6789:jane.doe")) == ("lookup", "(not offered)")


def test_calls_of_tools_that_were_not_offered_are_a_finding(baseline):
    offer = {"tools": [{"name": "search"}, {"name": "lookup_order"}]}
    result = behaviour(baseline, table(calls(400, 1), USUAL | offer))
    assert "call a tool that was not offered" in result["readings"]["tool:(not offered)"]


@pytest.mark.parametrize(
    ("reason", "outcome"),
    [
        ("content-filter", "filtered"),
        ("tool-calls", "tool_call"),
        ("FinishReason.MAX_TOKENS", "cut_off"),
    ],
)
def test_a_finish_reason_is_read_in_any_spelling(reason, outcome):
    assert read({"choices": [{"finish_reason": reason}]})["outcome"] == outcome


@pytest.mark.parametrize("status", ["queued", "cancelled"])
def test_a_response_that_has_not_finished_is_interrupted(status):
    row = read(answer_of_responses(status=status, id="r"))
    assert (row["outcome"], "id" in row) == ("interrupted", status == "cancelled")


@pytest.mark.parametrize("tool", ["shell", "apply_patch"])
def test_a_built_in_tool_that_the_app_runs_ends_the_turn(tool):
    row = read(answer_of_responses({"type": f"{tool}_call"}, tools=[]))
    assert (row["outcome"], row["tools"]) == ("tool_call", tool)


def test_a_paused_turn_has_no_json_to_judge():
    paused = anthropic_message(Call()) | {"stop_reason": "pause_turn"}
    assert "json" not in read(paused, {"output_config": {"format": {"type": "json_schema"}}})


@pytest.mark.parametrize(
    ("choice", "sampling"),
    [("auto", "default"), ("any", "tool_choice=any"), ("tool", "tool_choice=other")],
)
def test_bedrocks_choice_of_tool_is_in_the_binding(choice, sampling):
    request = {"toolConfig": {"toolChoice": {choice: {}}}}
    assert read(converse(Call()), request)["sampling"] == sampling


def test_long_ids_stay_apart():
    ids = {read(openai_chat(Call(id="é" * 200 + end)))["id"] for end in "ab"}
    assert [len(each) for each in ids] == [64, 64]


def test_a_requests_alias_is_no_other_model(baseline):
    result = behaviour(baseline, table(calls(399, 1)), table([Call(model=None)]))
    assert result["finding_status"] == "NO_FINDING"
    reference = pa.concat_tables([table(calls(500)), table([Call(model=None)])])
    assert [binding.model for binding in fit(reference).policy.behaviour.bindings] == ["helper-1"]


def test_nor_is_it_for_token_probabilities():
    baseline = fit(read_llm(chats(200), REQUEST, **DECLARED))
    live = read_llm(chats(99, 1) + chats(1, 2, model=None), REQUEST, **DECLARED)
    assert baseline.check(live).result("topk")["finding_features"] == []


def test_where_only_requests_name_the_model_another_name_is_found():
    baseline = fit(table(calls(500, model=None)))
    other = table([Call(model=None)], USUAL | {"model": "cheap"})
    result = behaviour(baseline, table(calls(200, 1, model=None)), other)
    assert result["finding_features"] == ["model:cheap"]


@pytest.mark.parametrize("asked", [None, "alias", "helper-1"])
def test_a_route_that_stops_naming_its_model_is_not_clean(baseline, asked):
    result = behaviour(baseline, table(calls(400, 1, model=None), USUAL | {"model": asked}))
    assert result["finding_status"] == "UNKNOWN"
    assert "do not name their model" in result["reason"]


def test_strays_that_fail_are_found_if_they_are_enough_to_matter(baseline):
    report = baseline.check(pa.concat_tables([table(calls(364, 1)), cut_off(36)]))
    feature = "cut_off (helper-1, stray settings)"
    assert report.result("behaviour")["finding_features"] == [feature]
    assert [cause["rows"] for cause in report.causes if cause["feature"] == feature] == [36]
    assert behaviour(baseline, table(calls(396, 1)), cut_off(4))["finding_status"] == "NO_FINDING"


def test_strays_that_always_failed_are_no_change():
    baseline = fit(pa.concat_tables([table(calls(2_000)), cut_off(60)]))
    assert behaviour(baseline, table(calls(364, 1)), cut_off(36))["finding_features"] == []


def test_a_response_does_not_explain_itself(baseline):
    report = baseline.check(table(calls(400, 1, refusal=0.3)))
    assert report.result("output")["causes"]
    assert "llm." not in json.dumps(report.causes)
    assert "The inputs explain" not in report.to_html()


@pytest.mark.parametrize("form", [openai_chat, anthropic_message])
@pytest.mark.parametrize("is_recorded", [False, True])
def test_raw_responses_are_no_ordinary_table(form, is_recorded, tmp_path):
    lines = [{"response": form(call)} if is_recorded else form(call) for call in calls(100)]
    (tmp_path / "responses.jsonl").write_text("\n".join(map(json.dumps, lines)))
    with pytest.raises(BadInput, match="driftseal extract"):
        fit(tmp_path / "responses.jsonl")


def test_another_column_of_objects_may_be_called_response():
    rows = {"response": [{"status": 200 + at % 2, "bytes": at % 17} for at in range(100)]}
    assert "input" in fit(rows).policy.checks
