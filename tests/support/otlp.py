"""OTLP exports, built with OpenTelemetry's own message classes."""

import base64
import json
import os
import time
from contextlib import contextmanager

import httpx2
from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from driftseal import fit, read_llm
from tests.support.calls import MARKER, anthropic_message, calls
from tests.support.gateway import token
from tests.support.llm import MONITOR
from tests.support.machine import eventually, free_port, is_listening

PROTOBUF = {"content-type": "application/x-protobuf"}
JSON = {"content-type": "application/json"}
_REASONS = {"tool_call": "tool_calls", "cut_off": "length", "refusal": "refusal"}


def publish_route(site, monitor=MONITOR, window="1h", rule=None, declared=()):
    """A baseline of simulated calls, for the spans of the service that has the monitor's name."""
    reference = read_llm(map(anthropic_message, calls(1_000)))
    for name in declared:
        reference = reference.append_column(name, [["acme", "other"] * 500])
    policy = fit(reference, window=window).policy.model_dump(mode="json", exclude_none=True)
    policy |= {"monitor": monitor, "otlp": rule or {"match": {"service.name": monitor}}}
    policy["window"] |= {"grace": "2s"}
    site.publish(reference, policy)


@contextmanager
def gateway_process(site):
    """A client with a sender's token, and a gateway whose time and memory can be measured."""
    site.environment["DRIFTSEAL_METRICS_PORT"] = str(free_port())
    url = f"http://127.0.0.1:{site.environment['DRIFTSEAL_GATEWAY_PORT']}"
    headers = {"Authorization": f"Bearer {token(site, monitor='support/*')['token']}"}
    with (
        site.processes("gateway") as started,
        httpx2.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as client,
    ):
        eventually(lambda: is_listening(client.base_url.port))
        yield client, started["gateway"]


def genai_attributes(call):
    """As the conventions have them, with content."""
    parts = [{"type": "text", "content": call.text}]
    if call.tool:
        parts = [{"type": "tool_call", "name": call.tool, "arguments": {"query": MARKER}}]
    reason = _REASONS.get(call.outcome, "stop")
    prompt = [{"role": "user", "parts": [{"type": "text", "content": f"{MARKER} " * 100}]}]
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "anthropic",
        "gen_ai.request.model": "helper",
        "gen_ai.request.temperature": 0.5,
        "gen_ai.request.max_tokens": 1_024,
        "server.address": "127.0.0.1",
        "gen_ai.response.id": call.id,
        "gen_ai.response.model": call.model,
        "gen_ai.response.finish_reasons": [reason],
        "gen_ai.usage.input_tokens": call.input_tokens,
        "gen_ai.usage.output_tokens": call.output_tokens,
        "gen_ai.input.messages": json.dumps(prompt),
        "gen_ai.output.messages": json.dumps([{"parts": parts, "finish_reason": reason}]),
    }


def traces(all_attributes, service=MONITOR, ended=None, **fields):
    export = ExportTraceServiceRequest()
    by_resource = export.resource_spans.add()
    _fill(by_resource.resource.attributes, {"service.name": service})
    spans = by_resource.scope_spans.add().spans
    end = time.time_ns() if ended is None else ended
    for attributes in all_attributes:
        times = {"start_time_unix_nano": max(0, end - 1_500_000_000), "end_time_unix_nano": end}
        ids = {"trace_id": os.urandom(16), "span_id": os.urandom(8)}
        _fill(spans.add(name=f"chat {MARKER}", **ids, **times, **fields).attributes, attributes)
    return export


def logs(events, service=MONITOR):
    """`events` are pairs of a name and attributes."""
    export = ExportLogsServiceRequest()
    by_resource = export.resource_logs.add()
    _fill(by_resource.resource.attributes, {"service.name": service})
    records = by_resource.scope_logs.add().log_records
    for name, attributes in events:
        _fill(records.add(event_name=name, time_unix_nano=time.time_ns()).attributes, attributes)
    return export


def as_protobuf(export):
    return {"content": export.SerializeToString(), "headers": PROTOBUF}


def as_json(export):
    """OTLP departs from protobuf's own JSON: ids are hexadecimal, and enums are numbers."""

    def with_hex_ids(fields):
        ids = fields.keys() & {"traceId", "spanId", "parentSpanId"}
        return fields | {name: base64.b64decode(fields[name]).hex() for name in ids}

    text = json.dumps(MessageToDict(export, use_integers_for_enums=True))
    document = json.loads(text, object_hook=with_hex_ids)
    return {"content": json.dumps(document).encode(), "headers": JSON}


def _fill(pairs, attributes):
    for key, value in attributes.items():
        _set(pairs.add(key=key).value, value)


def _set(target, value):
    if isinstance(value, dict):
        _fill(target.kvlist_value.values, value)
    elif isinstance(value, list):
        for item in value:
            _set(target.array_value.values.add(), item)
    else:
        kinds = {str: "string", bool: "bool", int: "int", float: "double"}
        setattr(target, f"{kinds[type(value)]}_value", value)
