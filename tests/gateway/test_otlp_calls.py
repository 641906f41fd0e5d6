"""Spans that are easily misread, and what must not be taken from their content."""

import json
import time

import pytest

from driftseal_client.llm.tools import digest_of
from tests.gateway.test_otlp import ENCODINGS, TRACES, bearer, behaviour, partial_success
from tests.support.calls import MARKER, Call, openai_chat
from tests.support.gateway import files_holding, gateway_of, refusals, written
from tests.support.llm import MONITOR
from tests.support.machine import eventually
from tests.support.otlp import JSON, as_json, as_protobuf, genai_attributes, publish_route, traces

CHAT = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "alias"}
INFERENCE = {"openinference.span.kind": "LLM", "llm.model_name": "helper-1"}


@pytest.fixture
def collector(site):
    publish_route(site)
    with gateway_of(site) as client:
        client.headers["Authorization"] = bearer(site)
        yield client


@pytest.fixture
def send(site, collector):
    def send(spans, encode=as_protobuf):
        assert partial_success(collector.post(TRACES, **encode(traces(spans)))) == (0, "")
        return list(map(behaviour, written(site)))

    return send


def test_the_models_own_json_is_no_providers_response(site, send):
    answers = [
        {"id": f"{MARKER} quiz", "choices": [{"finish_reason": "length"}]},
        {"error": "no such city"},
        openai_chat(Call(id=MARKER)),
        {"object": "response", "model": "m", "status": "failed"},
    ]
    spans = [INFERENCE | {"output.value": json.dumps(answer)} for answer in answers]
    imitation = json.dumps(openai_chat(Call("tool_call", MARKER)))
    said = {"output.value": imitation, "llm.output_messages.0.message.content": imitation}
    assert [row["outcome"] for row in send([*spans, INFERENCE | said])] == ["answer"] * 5
    assert not files_holding(site, MARKER.encode())


def test_only_the_name_of_an_offered_tool_is_kept(site, send):
    definition = {"type": "function", "name": "lookup", "description": "Finds an order."}
    cut_lists = [
        {"gen_ai.tool.definitions": json.dumps([definition])[:-9]},
        {"gen_ai.tool.definitions": json.dumps([definition | {"description": "x" * 2**21}])},
    ]
    offers = [
        {"gen_ai.tool.definitions": [definition]},
        {"gen_ai.tool.definitions": json.dumps([definition])},
        {"llm.tools.0.tool.json_schema": json.dumps({"function": definition})},
        {"llm.request.functions.0.name": "lookup"},
        {"llm.invocation_parameters": json.dumps({"tools": [definition]})},
    ]
    made = [genai_attributes(Call("tool_call", name)) for name in ("lookup", MARKER)]
    rows = send([call | offer for offer in offers + cut_lists for call in made])
    expected = ["lookup", "(not offered)"] * len(offers)
    expected += ["lookup", digest_of(MARKER)] * len(cut_lists)  # it may be among the rest
    assert [row["tools"] for row in rows] == expected
    assert not files_holding(site, MARKER.encode())


def test_a_span_without_a_response_names_no_model(send):
    with_usage = CHAT | {"gen_ai.usage.output_tokens": 5}
    rows = send([CHAT, INFERENCE, CHAT | {"error.type": "content_filter"}, with_usage])
    assert [(row["outcome"], row.get("model"), row.get("model_source")) for row in rows] == [
        ("interrupted", None, None),
        ("interrupted", None, None),
        ("filtered", None, None),
        ("answer", "alias", "request"),
    ]


@ENCODINGS
def test_the_finish_reason_of_a_very_long_answer_is_read(send, encode):
    def span(length):
        parts = [{"type": "text", "content": '"finish_reason": "refusal"' + "x" * length}]
        messages = [{"parts": parts, "finish_reason": "length"}]
        return CHAT | {"gen_ai.output.messages": json.dumps(messages)}

    assert [row["outcome"] for row in send([span(2**18), span(2**21)], encode)] == ["cut_off"] * 2


def test_nested_spans_count_once_for_each_response(site, collector):
    def nested(outer, inner):
        export = traces([outer, inner])
        parent, child = export.resource_spans[0].scope_spans[0].spans
        child.parent_span_id = parent.span_id
        before = len(written(site))
        collector.post(TRACES, **as_protobuf(export))
        return [behaviour(row)["outcome"] for row in written(site)[before:]]

    inner = genai_attributes(Call(id="a"))
    refusal = INFERENCE | {"output.value": json.dumps(openai_chat(Call("refusal", id="a")))}
    assert nested(genai_attributes(Call("cut_off")), inner) == ["cut_off", "answer"]
    assert nested(genai_attributes(Call("cut_off", id="a")), inner) == ["cut_off"]
    assert nested(refusal, inner) == ["refusal"]
    assert nested(CHAT, inner) == ["answer"]


def test_a_number_too_large_for_otlp_spoils_only_its_span(site, collector):
    bad = CHAT | {"gen_ai.request.top_p": 123_456_789}
    odd = CHAT | {"llm.invocation_parameters": json.dumps({"top_p": 10**400})}
    body = as_json(traces([bad, odd]))["content"].replace(b'"123456789"', b'"%d"' % 10**400)
    reply = collector.post(TRACES, content=body, headers=JSON)
    assert partial_success(reply) == (1, "a span cannot be read")
    assert (len(written(site)), refusals(site)) == (1, [1])


@ENCODINGS
def test_brackets_in_prompts_do_not_count_against_the_limit(send, encode):
    span = genai_attributes(Call()) | {"gen_ai.input.messages": '[{\\"' * 60_000 + "\\"}
    assert len(send([span] * 10, encode)) == 10


def test_a_refused_export_counts_as_the_calls_that_it_held(site, collector):
    spans = [genai_attributes(Call()) | {"gen_ai.input.messages": "x" * 50_000}] * 7
    sent = as_protobuf(traces(spans))
    reply = collector.post(TRACES, content=sent["content"][:-5], headers=sent["headers"])
    assert (reply.status_code, refusals(site)) == (400, [7])


def test_a_large_resource_costs_once_and_not_for_each_span(collector):
    def seconds(spans):
        export = traces([CHAT] * spans, service="another")
        for number in range(30_000):
            export.resource_spans[0].resource.attributes.add(key=f"k{number}")
        sent = as_protobuf(export)
        started = time.process_time()
        collector.post(TRACES, **sent).raise_for_status()
        return time.process_time() - started

    assert seconds(3_000) < 5 * seconds(1)


@pytest.mark.slow
def test_an_unapproved_model_is_in_the_title_of_its_event(site):
    publish_route(site, window="2s")
    with gateway_of(site) as client, site.threads():
        client.headers["Authorization"] = bearer(site)
        time.sleep(2)  # the first whole window
        client.post(TRACES, **as_protobuf(traces([genai_attributes(Call(model="cheap-v0"))])))
        title = f"{MONITOR}: unapproved model cheap-v0"
        eventually(lambda: title in site.run("cases", "--all", "--ocsf").stdout, 30)
