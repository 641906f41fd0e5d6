"""The records of the envelopes topic: Avro single-object framing, a whole batch at a time."""

import io
import json
import secrets
from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from typing import Any

import fastavro
import pyarrow as pa
import pyruhvro
from fastavro.read import SchemaResolutionError
from fastavro.schema import fingerprint, to_parsing_canonical_form

from driftseal.contracts import avro_writer

MARKER = b"\xc3\x01"  # of single-object framing. The schema's fingerprint follows it.
HEADER_BYTES = 10
_AT_ONCE = 5_000  # more outgrow the processor's caches, and take twice as long each
# A batch that fails is cut into this many. Halving would take two calls a record if many are bad.
_PIECES = 16

# Avro readers ignore trailing bytes. To detect them, a secret number is appended to each record
# and read as one more field: it comes back unchanged only if the record ended where it should.
_END_FIELD = {"name": "end", "type": "long"}
_END = secrets.randbits(48)
# What fastavro raises for bytes that do not fit a schema.
_UNREADABLE = (EOFError, LookupError, ValueError, OverflowError, MemoryError, SchemaResolutionError)
_NULL = b"\0"
_NULLABLE_BRANCHES = (_NULL, b"\2")


def _encoded(schema: Any, value: Any) -> bytes:
    buffer = io.BytesIO()
    fastavro.schemaless_writer(buffer, schema, value)
    return buffer.getvalue()


def _decoded(
    data: bytes, start: int, writer_schema: Any, reader_schema: Any
) -> dict[str, Any] | None:
    """None unless the data from `start` on is exactly one record."""
    source = io.BytesIO(data)
    source.seek(start)
    try:
        fields: Any = fastavro.schemaless_reader(source, writer_schema, reader_schema)
    except _UNREADABLE:
        return None
    return fields if source.tell() == len(data) else None


_END_BYTES = _encoded("long", _END)


def header_of(canonical_schema: str) -> bytes:
    """The first bytes of every record that is written with this schema."""
    return MARKER + bytes.fromhex(fingerprint(canonical_schema, "CRC-64-AVRO"))


class RecordType:
    """Encodes and decodes the records of schemas/NAME.avsc."""

    def __init__(self, name: str) -> None:
        path = files("driftseal.contracts") / f"schemas/{name}.avsc"
        text = path.read_text(encoding="utf-8")
        self.schema = fastavro.parse_schema(json.loads(text))
        canonical = to_parsing_canonical_form(self.schema)
        self.header = header_of(canonical)
        self._canonical = json.loads(canonical)
        self.name: str = self._canonical["name"]
        self.fields: list[Any] = self._canonical["fields"]
        # pyruhvro lacks `bytes`, which Avro encodes exactly as it does `string`.
        ended = json.loads(canonical.replace('"type":"bytes"', '"type":"string"'))
        self._ended_schema = json.dumps(ended | {"fields": [*ended["fields"], _END_FIELD]})

    def encode(self, record: Mapping[str, Any]) -> bytes:
        return self.header + _encoded(self.schema, record)

    def decode(self, record: bytes) -> dict[str, Any] | None:
        """One record's fields, or None if its bytes do not fit the schema."""
        return _decoded(record, HEADER_BYTES, self.schema, None)

    def decode_first(self, record: bytes, count: int) -> list[Any] | None:
        """Its first fields, which must be of primitive types, whatever follows them."""
        source = io.BytesIO(record)
        source.seek(HEADER_BYTES)
        kinds = [field["type"] for field in self.fields[:count]]
        try:
            return [fastavro.schemaless_reader(source, kind, None) for kind in kinds]
        except _UNREADABLE:
            return None

    def resolve(self, body: bytes, writer_schema: Any) -> bytes | None:
        """A body that another version of the schema wrote, as a record of this one."""
        fields = _decoded(body, 0, writer_schema, self.schema)
        try:
            return None if fields is None else self.encode(fields)
        except _UNREADABLE:
            return None

    def encode_batch(self, batch: pa.RecordBatch) -> list[bytes]:
        records = avro_writer.write(batch.to_struct_array(), self._canonical, self.header)
        framed: list[bytes] = records.to_pylist()
        return framed

    def decode_batch(self, values: Sequence[bytes]) -> tuple[pa.RecordBatch, list[int]]:
        """The records that decode, in order, and the positions of those that do not."""
        batches: list[pa.RecordBatch] = []
        undecodable: list[int] = []
        for start in range(0, len(values) or 1, _AT_ONCE):  # no records still make one batch
            part = values[start : start + _AT_ONCE]
            try:
                batches.append(self._parse(part))
            except ValueError:
                # The search keeps nothing that it decodes: a batch of one record takes 50 kB.
                bad = set(self._find_undecodable(part, start))
                good = [value for at, value in enumerate(part, start) if at not in bad]
                batches.append(self._parse(good))
                undecodable += sorted(bad)
        if len(batches) == 1:
            return batches[0], undecodable
        return pa.concat_batches(batches), undecodable

    def _find_undecodable(self, failed: Sequence[bytes], first: int) -> Iterator[int]:
        """The positions, counted from `first`, of the records that made a batch fail."""
        if len(failed) == 1:
            yield first
            return
        size = max(1, len(failed) // _PIECES)
        for start in range(0, len(failed), size):
            try:
                self._parse(failed[start : start + size])
            except ValueError:
                yield from self._find_undecodable(failed[start : start + size], first + start)

    def _parse(self, values: Sequence[bytes]) -> pa.RecordBatch:
        bodies = [value[HEADER_BYTES:] + _END_BYTES for value in values]
        batch = _vectors_as_bytes(pyruhvro.deserialize_array(bodies, self._ended_schema))
        batch.validate(full=True)  # the decoder does not check UTF-8
        if (batch["end"].to_numpy() != _END).any():
            raise ValueError("trailing bytes")
        return batch.drop_columns("end")


def _vectors_as_bytes(batch: pa.RecordBatch) -> pa.RecordBatch:
    for name in ("embedding", "embeddings"):
        index = batch.schema.get_field_index(name)
        if index >= 0:
            column = batch.column(index)
            batch = batch.set_column(index, name, column.view(_with_binary_vector(column.type)))
    return batch


def _with_binary_vector(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_list(kind):
        return pa.list_(kind.value_field.with_type(_with_binary_vector(kind.value_type)))
    *others, vector = kind
    return pa.struct([*others, vector.with_type(pa.binary())])


ENVELOPE = RecordType("envelope")
ENVELOPE_BATCH = RecordType("envelope_batch")
HEARTBEAT = RecordType("heartbeat")
ACTIVATION = RecordType("activation")
REFUSAL = RecordType("refusal")
FORWARDING = RecordType("forwarding")
TICK = RecordType("tick").header
TOPIC_RESET = RecordType("topic_reset").header

# A release that changes envelope.avsc adds its copy to schemas/released/, and its name here.
RELEASED_ENVELOPES = [RecordType("released/envelope.v1")]


def resolve_envelope(record: bytes, key: bytes | None) -> bytes | None:
    """An envelope of an earlier or later schema, as one of today's. None for any other record.

    Schemas differ only by nullable fields at the end, so an earlier record lacks only nulls. A
    later schema is known only by its fingerprint: its record begins with a whole envelope, and a
    union's branch follows.
    """
    header = record[:HEADER_BYTES]
    body = record[HEADER_BYTES:]
    for released in RELEASED_ENVELOPES:
        if header == released.header:
            added_fields = len(ENVELOPE.fields) - len(released.fields)
            return ENVELOPE.header + body + _NULL * added_fields
    if not header.startswith(MARKER):
        return None
    source = io.BytesIO(body)
    try:
        envelope: Any = fastavro.schemaless_reader(source, ENVELOPE.schema, None)
    except _UNREADABLE:
        return None
    known_bytes = source.tell()
    if source.read(1) not in _NULLABLE_BRANCHES:
        return None
    if key is not None and key != envelope["monitor"].encode():
        return None
    return ENVELOPE.header + body[:known_bytes]
