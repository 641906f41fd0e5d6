"""fastavro as the judge of what a record holds."""

import io
import json
from functools import cache

import fastavro

from driftseal.contracts.avro import HEADER_BYTES


@cache
def schema_of(kind):
    """Without logical types, whose Python values have a narrower range."""
    return json.loads(fastavro.schema.to_parsing_canonical_form(kind.schema))


def plain(value):
    """One form for Arrow's and fastavro's values: NaN equals itself, and a map's last key wins."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()} or []
    if isinstance(value, list):
        is_map = bool(value) and isinstance(value[0], tuple)
        return plain(dict(value)) if is_map else list(map(plain, value))
    return repr(value) if isinstance(value, float) else value


def oracle(schema, body):
    stream = io.BytesIO(body)
    try:
        record = fastavro.schemaless_reader(stream, schema)
    except (EOFError, ValueError, IndexError, OverflowError, MemoryError):
        return None
    return record if stream.tell() == len(body) else None


def decode_and_compare(kind, values):
    """Returns the positions of refused records. The others must be what fastavro reads."""
    batch, undecodable = kind.decode_batch(values)
    decoded = sorted(set(range(len(values))) - set(undecodable))
    for at, record in zip(decoded, batch.to_pylist(), strict=True):
        body = values[at][HEADER_BYTES:]
        assert plain(record) == plain(oracle(schema_of(kind), body)), (
            f"fastavro reads {body.hex()} otherwise"
        )
    return undecodable
