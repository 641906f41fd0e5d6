"""JSON Lines, or one JSON array of objects. A nested key becomes a column such as "user.age"."""

import json
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.json

from driftseal.contracts.errors import BadInput
from driftseal.rows.values import to_arrow

Record = dict[str, Any]
_WHOLE_CELLS = {
    "vector",
    "positions",
    "content",
}  # an object with such a key is one embedding or one response


def read_records(data: bytes) -> dict[str, Any]:
    try:
        return _uniform_columns(data) or dict(_columns(_records(data.decode())))
    except RecursionError:
        raise BadInput("its values are nested too deeply") from None


def _uniform_columns(data: bytes) -> dict[str, Any] | None:
    """Arrow reads flat records whose values keep their types, many times faster than Python."""
    try:
        first = json.loads(data[: data.find(b"\n")])
        # Left to itself, Arrow would turn text that looks like a time into one.
        text = pa.schema(
            [(name, pa.string()) for name, value in first.items() if isinstance(value, str)]
        )
        table = pyarrow.json.read_json(
            pa.BufferReader(data), parse_options=pyarrow.json.ParseOptions(explicit_schema=text)
        )
    except (ValueError, AttributeError, pa.ArrowException):
        return None
    if any(pa.types.is_struct(kind) or pa.types.is_timestamp(kind) for kind in table.schema.types):
        return None
    return {name: table[name] for name in dict.fromkeys([*first, *table.column_names])}


def _records(text: str) -> list[Record]:
    if text.lstrip().startswith("[") and text.lstrip("[ \t\r\n").startswith(("{", "]")):
        return [_record(value, f"item {at:,}") for at, value in enumerate(_parse(text, 1), 1)]
    lines = enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1)
    return [_record(_parse(line, at), f"line {at:,}") for at, line in lines if line.strip()]


def _parse(text: str, line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise BadInput(
            f"line {line + error.lineno - 1:,} is not JSON: {error.msg} at column {error.colno}"
        ) from None


def _record(value: Any, place: str) -> Record:
    if not isinstance(value, dict):
        raise BadInput(f'{place} is not an object such as {{"amount": 12.5}}')
    return value


def _columns(records: list[Record], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key in dict.fromkeys(key for record in records for key in record):
        cells = [record.get(key) for record in records]
        kinds = set(map(type, cells)) - {type(None)}
        if kinds == {dict} and not any(cell.keys() & _WHOLE_CELLS for cell in cells if cell):
            yield from _columns([cell or {} for cell in cells], f"{prefix}{key}.")
        else:
            mostly_nested = 2 * sum(isinstance(cell, list | dict) for cell in cells) > len(
                cells
            ) - cells.count(None)
            yield prefix + key, nested(cells) if mostly_nested else to_arrow(cells)


def nested(cells: list[Any]) -> Any:
    """Lists or objects from JSON. They stay Python's if their shapes differ, so that a bad one spoils only itself."""
    try:
        return pa.array(cells)
    except (pa.ArrowException, OverflowError):
        return cells
