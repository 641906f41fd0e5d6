"""Batch records, as a program in any language would write them: from the schema alone.

It uses Apache's Avro library and `struct`, and nothing of Driftseal's.
"""

import io
import math
import struct

import avro.io
import avro.schema

from tests.support.machine import ROOT

SCHEMA = avro.schema.parse((ROOT / "schemas/envelope_batch.avsc").read_text())
HEADER = b"\xc3\x01" + SCHEMA.fingerprint()
_UNANSWERED = {"ABSTENTION": "__ABSTAINED__", "ERROR": "__ERROR__"}


def packed(code, numbers):
    return struct.pack(f"<{len(numbers)}{code}", *numbers)


def cells(values):
    values = [value.encode() if isinstance(value, str) else value for value in values]
    lengths = [-1 if value is None else len(value) for value in values]
    return {"lengths": packed("i", lengths), "data": b"".join(filter(None, values))}


def encode(fields):
    body = io.BytesIO()
    avro.io.DatumWriter(SCHEMA).write(fields, avro.io.BinaryEncoder(body))
    return HEADER + body.getvalue()


def batch_fields(envelopes):
    """Envelopes of one monitor and producer, with the fields of envelope.avsc, by column."""
    numbers, texts, arrays = map(_by_column, zip(*map(_cells_of, envelopes), strict=True))
    given = [text for column in texts.values() for text in column if text is not None]
    places = {text: place for place, text in enumerate(dict.fromkeys(given))}
    first = envelopes[0]
    sequences = [envelope.get("sequence") for envelope in envelopes]
    return {
        "monitor": first["monitor"],
        "count": len(envelopes),
        "producer_id": first.get("producer_id"),
        "sequences": None if None in sequences else packed("q", sequences),
        "event_times": packed("q", [envelope["event_time"] for envelope in envelopes]),
        "ids": cells([envelope["id"] for envelope in envelopes]),
        "number_columns": list(numbers),
        "numbers": packed(
            "d", [math.nan if x is None else x for column in numbers.values() for x in column]
        ),
        "text_columns": list(texts),
        "dictionary": cells(places),
        "codes": packed("i", [places.get(x, -1) for column in texts.values() for x in column]),
        "array_columns": list(arrays),
        "arrays": cells([cell for column in arrays.values() for cell in column]),
    }


def batch_of(envelopes):
    return encode(batch_fields(envelopes))


def _by_column(rows):
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in names}


def _cells_of(envelope):
    """Its numbers, texts and arrays, by column name."""
    numbers = {f"numeric.{name}": x for name, x in envelope.get("numeric", {}).items()}
    texts = {f"categorical.{name}": x for name, x in envelope.get("categorical", {}).items()}
    texts |= {name: envelope.get(name) for name in ("model_revision", "trace_id")}
    arrays = {}
    output = envelope.get("output")
    if output:
        texts["output.label"] = _UNANSWERED.get(output["outcome"], output.get("label"))
        arrays["output.probabilities"] = packed("d", output.get("probabilities", []))
        if output.get("score") is not None:
            numbers["output.score"] = output["score"]
    embeddings = {f"embeddings.{each['name']}": each for each in envelope.get("embeddings") or []}
    for name, embedding in (embeddings | {"embedding": envelope.get("embedding")}).items():
        if embedding:
            texts[f"{name}.extractor"] = embedding["extractor"]
            arrays[f"{name}.vector"] = embedding["vector"]
    return numbers, texts, arrays
