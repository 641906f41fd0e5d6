"""Random records of any Avro schema, and damage to their bytes."""

import math

_LONGS = [0, 1, -1, 63, 64, -65, 2**31 - 1, 2**31, -(2**31), 2**40, 2**62, 2**63 - 1, -(2**63)]
_DOUBLES = [0.0, -0.0, 1.5, -2.25, 5e-324, 1.797e308, math.inf, -math.inf, math.nan]
_TEXTS = ["", "a", "amount", "region", "fraud/checkout", "naïve", "日本語", "🙂", "\0", "x" * 300]
_PLAIN_VALUES = {"long": _LONGS, "double": _DOUBLES, "string": _TEXTS, "boolean": [True, False]}


def varint(number):
    rest = (number << 1) ^ (number >> 63)
    data = bytearray()
    while rest > 127:
        data.append(rest & 127 | 128)
        rest >>= 7
    return bytes([*data, rest])


def value_of(schema, draw):
    if isinstance(schema, list):
        return value_of(draw.choice(schema), draw)
    size = draw.choice([0, 1, 1, 2, 5])
    match schema if isinstance(schema, str) else schema["type"]:
        case "record":
            return {field["name"]: value_of(field["type"], draw) for field in schema["fields"]}
        case "array":
            return [value_of(schema["items"], draw) for _ in range(size)]
        case "map":
            return {draw.choice(_TEXTS): value_of(schema["values"], draw) for _ in range(size)}
        case "enum":
            return draw.choice(schema["symbols"])
        case "bytes":
            return draw.randbytes(size * draw.choice([1, 4]))
        case "null":
            return None
        case plain:
            return draw.choice(_PLAIN_VALUES[plain])


def damaged(body, other, draw):
    """Huge or negative lengths and counts come often, as they make a decoder allocate or loop."""
    for _ in range(draw.choice([1, 1, 1, 2, 4])):
        at = draw.randrange(len(body) + 1)
        body = draw.choice(
            [
                body[:at] + varint(draw.choice(_LONGS)) + body[at + 1 :],
                body[:at]
                + varint(-draw.randint(1, 5))
                + varint(draw.choice(_LONGS))
                + body[at + 1 :],
                body[:at] + draw.randbytes(1) + body[at + 1 :],
                body[:at]
                + draw.choice([b"\x80", b"\xff", b"\x02", b"\0"]) * draw.choice([1, 9, 11, 3_000])
                + body[at:],
                body[:at] + body[at + draw.randint(1, 8) :],
                body[:at] + other[draw.randrange(len(other) + 1) :],
                body[:at],
                body + draw.choice([b"\0", other]),
                draw.randbytes(draw.randrange(40)),
            ]
        )
    return body
