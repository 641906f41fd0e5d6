"""A binary export. Parsed whole, it could take a hundred times its size, so it is first cut up."""

from collections.abc import Iterator, Sequence
from typing import Any

from google.protobuf.message import DecodeError
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1 import trace_pb2

from driftseal.contracts.errors import BadInput
from driftseal.gateway.otlp.spans import (
    INFERENCE_EVENT,
    OUTPUT_MESSAGES,
    STATUS_ERROR,
    TOOL_DEFINITIONS,
    Allowance,
    Attributes,
    Span,
)
from driftseal.policy.otlp import Signal

# Traces and logs have the same field numbers down to their records.
_BY_RESOURCE = 1
_RESOURCE = 1
_BY_SCOPE = 2
_RECORD = 2
_SPAN_ATTRIBUTE = 9
_EVENT_ATTRIBUTE = 6
_KEY = 1
_VALUE = 2
_STRING = 1

_VARINT = 0
_DELIMITED = 2
_FIXED_BYTES = {1: 8, 5: 4}  # by wire type
_LONGEST_VARINT_BITS = 70
_PARSED_BYTES = 2**20  # of one span. Its largest fields, which are content, are left out.
_READ_AT_ANY_LENGTH = (OUTPUT_MESSAGES.encode(), TOOL_DEFINITIONS.encode())
_MARKS = (b"gen_ai.", b"openinference.span.kind")


def read_protobuf(body: bytes, signal: Signal) -> Iterator[Span | None]:
    """The spans that may be of GenAI, and None for each that cannot be read.

    Raises `BadInput` or `TooLarge`.
    """
    reader = _ProtobufReader(body)
    read = reader.span if signal == "traces" else reader.event
    for by_resource in reader.children(slice(0, len(body)), _BY_RESOURCE):
        records = [
            record
            for by_scope in reader.children(by_resource, _BY_SCOPE)
            for record in reader.children(by_scope, _RECORD)
            if any(body.find(mark, record.start, record.stop) >= 0 for mark in _MARKS)
        ]
        resource = reader.resource(by_resource) if records else {}
        for record in records:
            try:
                yield from read(record, resource)
            except DecodeError:
                yield None


class _ProtobufReader:
    """A message is a slice of the body."""

    def __init__(self, body: bytes) -> None:
        self._body = body
        self._allowance = Allowance()

    def children(self, message: slice, number: int) -> Iterator[slice]:
        for tag, _, content in self._fields(message):
            if tag == number << 3 | _DELIMITED:
                yield content

    def resource(self, by_resource: slice) -> Attributes:
        attributes: Attributes = {}
        for message in self.children(by_resource, _RESOURCE):
            try:
                attributes |= self._attributes(Resource.FromString(self._bytes(message)).attributes)
            except DecodeError:
                raise _malformed() from None
        return attributes

    def span(self, message: slice, resource: Attributes) -> Iterator[Span]:
        span = trace_pb2.Span.FromString(self._bytes(message))
        attributes = dict(self._long_texts(message, _SPAN_ATTRIBUTE))
        attributes |= self._attributes(span.attributes)
        yield Span(
            attributes=attributes,
            resource=resource,
            trace_id=span.trace_id.hex(),
            span_id=span.span_id.hex(),
            parent_id=span.parent_span_id.hex(),
            start=span.start_time_unix_nano,
            end=span.end_time_unix_nano,
            failed=span.status.code == STATUS_ERROR,
        )

    def event(self, message: slice, resource: Attributes) -> Iterator[Span]:
        record = LogRecord.FromString(self._bytes(message))
        attributes = dict(self._long_texts(message, _EVENT_ATTRIBUTE))
        attributes |= self._attributes(record.attributes)
        if INFERENCE_EVENT in (record.event_name, attributes.get("event.name")):
            yield Span(
                attributes=attributes,
                resource=resource,
                trace_id=record.trace_id.hex(),
                span_id=record.span_id.hex(),
                parent_id="",
                start=0,
                end=record.time_unix_nano or record.observed_time_unix_nano,
                failed=False,
            )

    def _attributes(self, pairs: Sequence[KeyValue]) -> Attributes:
        self._allowance.take_values(len(pairs))
        return {pair.key: pair.value.string_value or self._value(pair.value) for pair in pairs}

    def _value(self, value: AnyValue) -> Any:
        kind = value.WhichOneof("value")
        if kind == "array_value":
            self._allowance.take_values(len(value.array_value.values))
            return list(map(self._value, value.array_value.values))
        if kind == "kvlist_value":
            return self._attributes(value.kvlist_value.values)
        return getattr(value, kind) if kind else None

    def _long_texts(self, message: slice, number: int) -> Iterator[tuple[str, str]]:
        """The attributes that `_bytes` may have left out, and that an outcome or a tool needs."""
        if message.stop - message.start <= _PARSED_BYTES:
            return
        for pair in self.children(message, number):
            key = self._body[next(self.children(pair, _KEY), slice(0))]
            if key not in _READ_AT_ANY_LENGTH:
                continue
            for value in self.children(pair, _VALUE):
                for text in self.children(value, _STRING):
                    # The names that are read from it are ASCII.
                    yield key.decode(), self._body[text].decode("ascii", "ignore")

    def _bytes(self, message: slice) -> bytes:
        if message.stop - message.start <= _PARSED_BYTES:
            return self._body[message]
        fields = [slice(start, content.stop) for _, start, content in self._fields(message)]
        kept = bytearray()
        for field in sorted(fields, key=lambda field: field.stop - field.start):
            if len(kept) + field.stop - field.start > _PARSED_BYTES:
                break
            kept += self._body[field]
        return bytes(kept)

    def _fields(self, message: slice) -> Iterator[tuple[int, int, slice]]:
        """Each field's tag, its start and its content."""
        at = message.start
        while at < message.stop:
            self._allowance.take_spans(1)
            tag, content = self._varint(at)
            wire_type = tag & 7
            if wire_type == _DELIMITED:
                length, content = self._varint(content)
                end = content + length
            elif wire_type == _VARINT:
                _, end = self._varint(content)
            elif wire_type in _FIXED_BYTES:
                end = content + _FIXED_BYTES[wire_type]
            else:
                raise _malformed()
            if end > message.stop or not tag >> 3:
                raise _malformed()
            yield tag, at, slice(content, end)
            at = end

    def _varint(self, at: int) -> tuple[int, int]:
        """The number, and where it ends."""
        number = 0
        for shift in range(0, _LONGEST_VARINT_BITS, 7):
            if at >= len(self._body):
                break
            byte = self._body[at]
            at += 1
            number |= (byte & 0x7F) << shift
            if byte < 0x80:
                return number, at
        raise _malformed()


def _malformed() -> BadInput:
    return BadInput("the body is not an OTLP export in protobuf: it is damaged or cut short")
