"""An export in OTLP's JSON, where ids are hexadecimal and 64-bit numbers may be text."""

from collections.abc import Iterator
from typing import Any

from driftseal.contracts.errors import BadInput
from driftseal.gateway.body import parse
from driftseal.gateway.otlp.spans import (
    INFERENCE_EVENT,
    MISSHAPEN,
    STATUS_ERROR,
    Allowance,
    Attributes,
    Span,
)
from driftseal.policy.otlp import Signal

_LEVELS = {
    "traces": ("resourceSpans", "scopeSpans", "spans"),
    "logs": ("resourceLogs", "scopeLogs", "logRecords"),
}
_MARKS = ("gen_ai.", "openinference.span.kind")


def read_json(body: bytes, signal: Signal) -> Iterator[Span | None]:
    """The spans that may be of GenAI, and None for each that cannot be read.

    Raises `BadInput` or `TooLarge`.
    """
    resources, scopes, records = _LEVELS[signal]
    reader = _JsonReader()
    read = reader.span if signal == "traces" else reader.event
    for by_resource in reader.children(parse(body), resources):
        by_scopes = reader.children(by_resource, scopes)
        resource = reader.resource(by_resource)
        for by_scope in by_scopes:
            for record in reader.children(by_scope, records):
                try:
                    pairs = record.get("attributes") or ()
                    if any(pair["key"].startswith(_MARKS) for pair in pairs):
                        yield from read(record, resource)
                except MISSHAPEN:
                    yield None


class _JsonReader:
    def __init__(self) -> None:
        self._allowance = Allowance()

    def children(self, parent: Any, key: str) -> list[Any]:
        found = (parent.get(key) or []) if isinstance(parent, dict) else None
        if not isinstance(found, list):
            raise BadInput(f'the body is not an OTLP export: "{key}" must be a list in an object')
        self._allowance.take_spans(len(found))
        return found

    def resource(self, by_resource: dict[str, Any]) -> Attributes:
        try:
            return self._attributes((by_resource.get("resource") or {}).get("attributes"))
        except MISSHAPEN:
            raise BadInput("the body is not an OTLP export: a resource is misshapen") from None

    def span(self, span: dict[str, Any], resource: Attributes) -> Iterator[Span]:
        status = span.get("status") or {}
        yield Span(
            attributes=self._attributes(span["attributes"]),
            resource=resource,
            trace_id=_id(span.get("traceId")),
            span_id=_id(span.get("spanId")),
            parent_id=_id(span.get("parentSpanId")),
            start=int(span.get("startTimeUnixNano") or 0),
            end=int(span.get("endTimeUnixNano") or 0),
            failed=status.get("code") in (STATUS_ERROR, "STATUS_CODE_ERROR"),
        )

    def event(self, record: dict[str, Any], resource: Attributes) -> Iterator[Span]:
        attributes = self._attributes(record["attributes"])
        if INFERENCE_EVENT in (record.get("eventName"), attributes.get("event.name")):
            happened = int(record.get("timeUnixNano") or 0)
            yield Span(
                attributes=attributes,
                resource=resource,
                trace_id=_id(record.get("traceId")),
                span_id=_id(record.get("spanId")),
                parent_id="",
                start=0,
                end=happened or int(record.get("observedTimeUnixNano") or 0),
                failed=False,
            )

    def _attributes(self, pairs: Any) -> Attributes:
        pairs = pairs or ()
        self._allowance.take_values(len(pairs))
        return {str(pair["key"]): self._value(pair.get("value") or {}) for pair in pairs}

    def _value(self, value: dict[str, Any]) -> Any:
        if "stringValue" in value:
            return value["stringValue"]
        if "intValue" in value:
            return _int64(value["intValue"])
        if "doubleValue" in value:
            return float(value["doubleValue"])
        if "arrayValue" in value:
            return list(map(self._value, value["arrayValue"].get("values") or ()))
        if "kvlistValue" in value:
            return self._attributes(value["kvlistValue"].get("values"))
        return value.get("boolValue")


def _int64(text: Any) -> int:
    """Raises `ValueError` for a number that OTLP cannot hold."""
    number = int(text)
    if not -(2**63) <= number < 2**63:
        raise ValueError("an intValue has 64 bits")
    return number


def _id(text: Any) -> str:
    """Raises `ValueError` unless it is hexadecimal."""
    return bytes.fromhex(text or "").hex()
