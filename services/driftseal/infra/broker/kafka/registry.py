"""Rewrites Confluent Schema Registry framing as Avro single-object framing."""

import json
import uuid
from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress, repeat
from operator import not_
from typing import Any

import httpx2
from confluent_kafka import Message
from fastavro.schema import (
    SchemaParseException,
    UnknownType,
    parse_schema,
    to_parsing_canonical_form,
)

from driftseal.contracts.avro import ENVELOPE, ENVELOPE_BATCH, HEARTBEAT, MARKER, header_of
from driftseal.contracts.errors import BadInput, Unavailable

_GUID_HEADER = "__value_schema_id"
_NO_SUCH_SCHEMA = 40403
_GUID_BYTES = 16
_ID_BYTES = 4
_Reframe = Callable[[bytes], bytes | None]  # None for a body that is undecodable


class Registry:
    def __init__(self, url: str) -> None:
        if not url.startswith(("http://", "https://")):
            example = "https://user:password@registry:8081"
            raise BadInput(f"DRIFTSEAL_SCHEMA_REGISTRY must be a URL such as {example}")
        self._client = httpx2.Client(base_url=url, timeout=10)
        self._reframers: dict[bytes, _Reframe] = {}  # a registry never changes what an id means

    def reframe(self, values: list[bytes], messages: Sequence[Message]) -> None:
        """Changes `values` in place. A record of an unknown schema stays undecodable.

        Raises `Unavailable` if the registry does not answer.
        """
        unknown: set[bytes] = set()  # only for this batch, because an id may yet be registered
        # No bare body starts with the marker: it would be a string of negative length.
        foreign = map(not_, map(bytes.startswith, values, repeat(MARKER)))
        for at in compress(range(len(values)), foreign):
            reference, body = _split(values[at], messages[at])
            if reference and reference not in self._reframers and reference not in unknown:
                schema = self._look_up(reference)
                if schema is None:
                    unknown.add(reference)
                else:
                    self._reframers[reference] = _reframer(schema)
            if reference in self._reframers:
                values[at] = self._reframers[reference](body) or b""

    def _look_up(self, reference: bytes) -> str | None:
        """None if there is no such schema. Other failures raise, so an outage rejects no row."""
        if len(reference) == _GUID_BYTES:
            path = f"guids/{uuid.UUID(bytes=reference)}"
        else:
            path = f"ids/{int.from_bytes(reference)}"
        try:
            response = self._client.get(f"/schemas/{path}")
            if response.status_code == 404 and response.json().get("error_code") == _NO_SUCH_SCHEMA:
                return None
            if response.status_code != 200:
                raise Unavailable(
                    f"the schema registry answered {response.status_code} for /schemas/{path}"
                )
            return str(response.json()["schema"])
        except (httpx2.HTTPError, ValueError, KeyError) as error:
            raise Unavailable(
                f"the schema registry did not answer for /schemas/{path}: {error}"
            ) from None


def _split(value: bytes, message: Message) -> tuple[bytes, bytes]:
    """The record's schema GUID or id, empty if it has neither, and its body."""
    # The header is tried first, because a bare body may start with a zero byte too.
    header = dict(message.headers() or ()).get(_GUID_HEADER)
    if isinstance(header, bytes):
        is_guid = header[:1] == b"\1" and len(header) == 1 + _GUID_BYTES
        is_id = header[:1] == b"\0" and len(header) == 1 + _ID_BYTES
        if is_guid or is_id:
            return header[1:], value
    body_start = 1 + _ID_BYTES
    # An id is a signed number, and a registry has no proper answer for a negative one.
    if len(value) > body_start and value[0] == 0 and value[1] < 0x80:
        return value[1:body_start], value[body_start:]
    return b"", value


def _reframer(schema: str) -> _Reframe:
    """Another version of one of our schemas is read by Avro's rules of resolution."""
    try:
        written: Any = parse_schema(json.loads(schema))
        header = header_of(to_parsing_canonical_form(written))
        name = written["name"]
    except (ValueError, KeyError, TypeError, SchemaParseException, UnknownType):
        return lambda _: None  # Protobuf, or JSON Schema
    for kind in (ENVELOPE, ENVELOPE_BATCH, HEARTBEAT):
        if name == kind.name and header != kind.header:
            return partial(kind.resolve, writer_schema=written)
    return lambda body: header + body
