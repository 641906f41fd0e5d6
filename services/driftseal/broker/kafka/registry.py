"""Confluent Schema Registry framing, rewritten as Avro single-object framing before anything else reads it."""

import json
import uuid
from collections.abc import Sequence
from itertools import compress, repeat
from operator import not_

import httpx2
from confluent_kafka import Message
from fastavro.schema import SchemaParseException, UnknownType, fingerprint, to_parsing_canonical_form

from driftseal.contracts.errors import BadInput, Unavailable

_SINGLE_OBJECT = b"\xc3\x01"  # no bare body starts so: it would be a string of negative length
_GUID_HEADER = "__value_schema_id"
_NO_SUCH_SCHEMA = 40403


class Registry:
    def __init__(self, url: str) -> None:
        if not url.startswith(("http://", "https://")):
            raise BadInput("DRIFTSEAL_SCHEMA_REGISTRY must be a URL such as https://user:password@registry:8081")
        self._client = httpx2.Client(base_url=url, timeout=10)
        self._headers: dict[bytes, bytes] = {}  # a registry never changes what an id means

    def reframe(self, values: list[bytes], messages: Sequence[Message]) -> None:
        """Changes `values` in place. A record whose schema the registry does not have stays undecodable."""
        unknown: set[bytes] = set()  # forgotten after this batch, because an id may yet be registered
        foreign = map(not_, map(bytes.startswith, values, repeat(_SINGLE_OBJECT)))
        for at in compress(range(len(values)), foreign):
            reference, body = _split(values[at], messages[at])
            if reference and reference not in self._headers and reference not in unknown:
                if header := self._look_up(reference):
                    self._headers[reference] = header
                else:
                    unknown.add(reference)
            if header := self._headers.get(reference):
                values[at] = header + body

    def _look_up(self, reference: bytes) -> bytes | None:
        """Any answer but the schema or "no such schema" stalls the reader, so that an outage rejects nothing."""
        path = f"guids/{uuid.UUID(bytes=reference)}" if len(reference) == 16 else f"ids/{int.from_bytes(reference)}"
        try:
            response = self._client.get(f"/schemas/{path}")
            if response.status_code == 404 and response.json().get("error_code") == _NO_SUCH_SCHEMA:
                return None
            if response.status_code != 200:
                raise Unavailable(f"the schema registry answered {response.status_code} for /schemas/{path}")
            return _header_of(response.json()["schema"])
        except (httpx2.HTTPError, ValueError, KeyError) as error:
            raise Unavailable(f"the schema registry did not answer for /schemas/{path}: {error}") from None


def _split(value: bytes, message: Message) -> tuple[bytes, bytes]:
    """A schema's 16-byte GUID or 4-byte id, and the body. The header comes first: a bare body may start with 0."""
    named = dict(message.headers() or ()).get(_GUID_HEADER)
    if isinstance(named, bytes) and (named[:1], len(named)) in ((b"\1", 17), (b"\0", 5)):
        return named[1:], value
    # An id is a signed number, and a registry has no proper answer for a negative one.
    return (value[1:5], value[5:]) if len(value) > 5 and value[0] == 0 and value[1] < 0x80 else (b"", value)


def _header_of(schema: str) -> bytes:
    try:
        canonical = to_parsing_canonical_form(json.loads(schema))
    except (ValueError, KeyError, TypeError, SchemaParseException, UnknownType):  # Protobuf, or JSON Schema
        canonical = schema
    return _SINGLE_OBJECT + bytes.fromhex(fingerprint(canonical, "CRC-64-AVRO"))
