"""OpenTelemetry exports, as an exporter sends them."""

import gzip
import json
import logging
import time
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from driftseal.gateway.otlp.spans import INFERENCE_EVENT
from driftseal_client.llm.tools import digest_of
from tests.support import otlp
from tests.support.calls import MARKER, Call, calls, openai_chat
from tests.support.gateway import files_holding, gateway_of, refusals, token, written
from tests.support.llm import MONITOR
from tests.support.machine import cpu_seconds, eventually
from tests.support.otlp import as_json, as_protobuf, genai_attributes, publish_route, traces

ENCODINGS = pytest.mark.parametrize("encode", [as_protobuf, as_json])
TRACES = "/v1/traces"


def bearer(site, monitor="support/*", role="sender"):
    return f"Bearer {token(site, role, monitor)['token']}"


@pytest.fixture
def collector(site):
    with gateway_of(site) as client:
        client.headers["Authorization"] = bearer(site)
        yield client


def behaviour(envelope):
    features = envelope["categorical"] | envelope["numeric"]
    return {name.removeprefix("llm."): value for name, value in features.items() if value}


def partial_success(reply):
    assert reply.status_code == 200
    if reply.headers["content-type"] == "application/json":
        said = reply.json().get("partialSuccess", {})
        return int(said.get("rejectedSpans", 0)), said.get("errorMessage", "")
    said = ExportTraceServiceResponse.FromString(reply.content).partial_success
    return said.rejected_spans, said.error_message


@ENCODINGS
def test_a_call_becomes_a_row_and_all_else_is_dropped(site, collector, encode, caplog):
    caplog.set_level(logging.DEBUG)
    publish_route(site)
    call = Call("tool_call", "search")
    more = {"gen_ai.response.time_to_first_chunk": 0.25, "user.email": MARKER}
    more |= {"gen_ai.tool.definitions": [{"name": "search"}]}
    more |= {"gen_ai.usage.cache_read.input_tokens": 64, "gen_ai.usage.reasoning.output_tokens": 8}
    export = traces(
        [
            genai_attributes(call) | more,
            {"http.request.method": "GET", "url.full": MARKER},
            genai_attributes(Call()) | {"gen_ai.operation.name": "invoke_agent"},
            {"gen_ai.operation.name": "embeddings", "gen_ai.usage.input_tokens": 5},
        ]
    )
    export.MergeFrom(traces([genai_attributes(Call())], service="another"))
    assert partial_success(collector.post(TRACES, **encode(export))) == (0, "")
    (row,) = written(site)
    span = export.resource_spans[0].scope_spans[0].spans[0]
    assert (row["id"], row["trace_id"]) == (call.id, span.trace_id.hex())
    assert behaviour(row) == {
        "outcome": "tool_call",
        "tools": "search",
        "model": "helper-1",
        "sampling": "temperature=0.5",
        "input_tokens": 120,
        "cached_tokens": 64,
        "output_tokens": 40,
        "reasoning_tokens": 8,
        "latency": 1.5,
        "first_token": 0.25,
    }
    assert not files_holding(site, MARKER.encode())
    assert MARKER not in caplog.text


@ENCODINGS
def test_other_conventions_and_failures_are_read(site, collector, encode):
    publish_route(site)
    inference = {"openinference.span.kind": "LLM", "llm.model_name": "helper-1"}
    tool = "llm.output_messages.0.message.tool_calls.0.tool_call.function.name"
    old = {"gen_ai.system": "openai", "gen_ai.usage.completion_tokens": 9}
    wants_json = {"gen_ai.output.type": "json"}
    export = traces(
        [
            inference | {tool: "search", "llm.invocation_parameters": '{"top_p": 0.5}'},
            inference | {"output.value": json.dumps(openai_chat(Call("refusal")))},
            inference | {"openinference.span.kind": "RETRIEVER"},
            old | {"gen_ai.completion.0.finish_reason": "length"},
            genai_attributes(Call(text="{")) | wants_json,
            old | wants_json,
        ]
    )
    export.MergeFrom(traces([genai_attributes(Call())], status={"code": 2, "message": MARKER}))
    collector.post(TRACES, **encode(export)).raise_for_status()
    rows = list(map(behaviour, written(site)))
    outcomes = ["tool_call", "refusal", "cut_off", "answer", "answer", "error"]
    assert [row["outcome"] for row in rows] == outcomes
    assert (rows[0]["tools"], rows[0]["sampling"]) == (digest_of("search"), "top_p=0.5")
    assert [row.get("json") for row in rows[3:5]] == ["broken", None]
    assert "model" not in rows[5]


@ENCODINGS
def test_inference_events_go_only_to_a_monitor_that_asks_for_logs(site, collector, encode):
    publish_route(site)
    publish_route(
        site, "support/events", rule={"match": {"service.name": "sup*"}, "signal": "logs"}
    )
    attributes = genai_attributes(Call("tool_call", "search"))
    attributes["gen_ai.output.messages"] = json.loads(attributes["gen_ai.output.messages"])
    export = otlp.logs([(INFERENCE_EVENT, attributes), ("gen_ai.user.message", attributes)])
    assert collector.post("/v1/logs", **encode(export)).status_code == 200
    (row,) = written(site)
    assert (row["monitor"], behaviour(row)["tools"]) == ("support/events", digest_of("search"))


@ENCODINGS
def test_two_spans_of_one_call_are_one_row(site, collector, encode):
    publish_route(site)
    of_the_sdk = {"gen_ai.operation.name": "chat", "anthropic.message.stop_reason": "refusal"}
    export = traces([of_the_sdk, genai_attributes(Call("cut_off")), of_the_sdk])
    inner, outer, _ = export.resource_spans[0].scope_spans[0].spans
    inner.parent_span_id = outer.span_id
    collector.post(TRACES, **encode(export))
    assert [behaviour(row)["outcome"] for row in written(site)] == ["cut_off", "refusal"]


def test_a_declared_attribute_is_kept_unless_it_is_content(site, collector):
    publish_route(site, declared=["app.tenant", "gen_ai.completion.0.content"])
    more = {"app.tenant": "acme", "gen_ai.completion.0.content": MARKER}
    collector.post(TRACES, **as_protobuf(traces([genai_attributes(Call()) | more])))
    assert behaviour(written(site)[0])["app.tenant"] == "acme"
    assert not files_holding(site, MARKER.encode())


def test_a_token_reaches_only_its_own_monitors(site, collector):
    publish_route(site)

    def post(authorization):
        sent = as_json(traces([genai_attributes(Call())]))
        headers = sent["headers"] | {"Authorization": authorization}
        return collector.post(TRACES, content=sent["content"], headers=headers)

    rejected, warning = partial_success(post(bearer(site, "fraud/*")))
    assert (rejected, "has an [otlp] rule" in warning) == (0, True)
    assert post("Bearer wrong").status_code == 401
    assert post(bearer(site, role="viewer")).json() == {"message": "the role viewer may not send"}
    assert not written(site)


@ENCODINGS
def test_refused_spans_are_a_partial_success_and_count_against_coverage(site, collector, encode):
    publish_route(site)
    export = traces([genai_attributes(Call())])
    export.MergeFrom(traces([genai_attributes(Call())] * 2, ended=time.time_ns() + 10**13))
    rejected, message = partial_success(collector.post(TRACES, **encode(export)))
    assert (rejected, message) == (2, "time: it is more than 5m in the future")
    assert (len(written(site)), refusals(site)) == (1, [2])


def test_an_unreadable_span_spoils_no_other(site, collector):
    publish_route(site)
    export = traces([genai_attributes(Call(id="spoilt")), genai_attributes(Call())])
    damaged = export.SerializeToString().replace(b"spoilt", b"\xff" * 6)
    reply = collector.post(TRACES, content=damaged, headers=otlp.PROTOBUF)
    assert partial_success(reply) == (1, "a span cannot be read")
    assert (len(written(site)), refusals(site)) == (1, [1])


def test_a_span_with_huge_content_is_still_read(site, collector):
    publish_route(site)
    attributes = genai_attributes(Call("cut_off")) | {"gen_ai.input.messages": "x" * 20_000_000}
    body = gzip.compress(traces([attributes]).SerializeToString(), 1)
    collector.post(TRACES, content=body, headers=otlp.PROTOBUF | {"content-encoding": "gzip"})
    assert behaviour(written(site)[0])["outcome"] == "cut_off"


def test_an_exporter_is_told_when_to_try_again(site):
    publish_route(site)
    sent = as_protobuf(traces(map(genai_attributes, calls(300))))
    with gateway_of(site, rate=100) as client:
        client.headers["Authorization"] = bearer(site)
        assert client.post(TRACES, **sent).status_code == 200
        reply = client.post(TRACES, **sent)
    assert (reply.status_code, reply.headers["content-type"]) == (429, "application/x-protobuf")
    assert int(reply.headers["retry-after"]) >= 1
    assert reply.content[0] == 0x12  # the tag of google.rpc.Status's message


def test_a_retry_counts_once_and_no_window_of_spans_is_called_complete(site, collector):
    publish_route(site, window="2s")
    attributes = [genai_attributes(call) for call in calls(100, 1, refusal=0.5)]
    for each in attributes[:50]:
        del each["gen_ai.response.id"]
    with site.threads():
        time.sleep(2)  # the first whole window
        export = traces(attributes, trace_state="ot=th:c")  # a quarter of all were sampled
        for encode in (as_protobuf, as_json):
            collector.post(TRACES, **encode(export)).raise_for_status()
        site.settled(MONITOR, 200)
        eventually(lambda: any("refusal" in case["features"] for case in site.json("cases")))
    (manifest,) = [each for each in site.manifests(MONITOR) if each.counts.received]
    assert (manifest.counts.stored, manifest.counts.duplicate) == (100, 100)
    assert manifest.attestation.completeness == "UNATTESTED"


def nested(number, content):
    """A protobuf field that holds a message."""
    length = bytearray()
    size = len(content)
    while size > 0x7F:
        length.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([number << 3 | 2, *length, size]) + content


def in_a_scope(spans):
    return nested(1, nested(2, spans))


def bad_exports():
    """Each with its status, and words of its refusal."""
    whole = traces([genai_attributes(Call())]).SerializeToString()
    crowded_span = nested(2, nested(5, b"gen_ai.") + nested(9, b"") * 400_000)
    yield whole[:-20], otlp.PROTOBUF, 400, b"damaged or cut short"
    yield b"\xff" * 1_000, otlp.PROTOBUF, 400, b"damaged or cut short"
    yield in_a_scope(nested(2, b"") * 15_000_000), otlp.PROTOBUF, 413, b"100,000 spans"
    yield in_a_scope(crowded_span * 35), otlp.PROTOBUF, 413, b"1,000,000 attributes"
    yield gzip.compress(bytes(2**27), 1), otlp.PROTOBUF, 413, b"32 MiB"
    yield b'{"resourceSpans": [' + b"{}," * 9_000_000, otlp.JSON, 413, b"smaller batches"
    yield b"[" * 10_000, otlp.JSON, 400, b"not JSON"
    yield b'{"resourceSpans": 5}', otlp.JSON, 400, b"must be a list"
    yield whole, {"content-type": "text/plain"}, 400, b"Content-Type must be"


def test_a_bad_export_is_refused_quickly_and_in_bounded_memory(site):
    publish_route(site)
    with otlp.gateway_process(site) as (client, gateway):
        client.post(TRACES, **as_protobuf(traces([genai_attributes(Call())]))).raise_for_status()
        at_rest = peak_bytes(gateway)
        for body, media_type, status, words in bad_exports():
            before = cpu_seconds(gateway)
            reply = client.post(TRACES, content=body, headers=media_type)
            assert (reply.status_code, words in reply.content) == (status, True), reply.content
            assert cpu_seconds(gateway) - before < 3
        assert peak_bytes(gateway) - at_rest < 256 * 2**20
    assert (len(written(site)), len(refusals(site))) == (1, 9)


def peak_bytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return 1_024 * int(status.partition("VmHWM:")[2].split()[0])


KEYS = [
    *genai_attributes(Call()),
    "error.type",
    "gen_ai.output.type",
    "gen_ai.request.reasoning_effort",
    "gen_ai.response.time_to_first_chunk",
    "gen_ai.completion.0.tool_calls.0.name",
    "llm.invocation_parameters",
    "output.value",
    "service.name",
]
WORDS = st.sampled_from(["type", "parts", "name", "tool_call", "choices", "[", "{}", "[1]", "\0"])
VALUES = st.recursive(
    WORDS | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=5,
)


def test_no_value_of_an_attribute_fails_an_export(site, collector):
    publish_route(site)

    @settings(max_examples=25, suppress_health_check=list(HealthCheck))
    @given(VALUES)
    def send(value):
        spans = [genai_attributes(Call()) | {key: value} for key in KEYS]
        spans += [genai_attributes(Call()) | {key: json.dumps(value)} for key in KEYS]
        for encode in (as_protobuf, as_json):
            assert partial_success(collector.post(TRACES, **encode(traces(spans)))) == (0, "")

    send()
