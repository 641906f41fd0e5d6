"""JSON Lines, or a JSON array of objects. A nested key becomes a column such as `user.age`."""

import json
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.json

from driftseal.contracts.errors import BadInput
from driftseal.rows.values import to_arrow

Record = dict[str, Any]
# An object with such a key is one embedding or one LLM response, and stays in one column.
_WHOLE_CELLS = {"vector", "positions", "content"}


def read_records(data: bytes) -> dict[str, Any]:
    """The columns by name. Raises `BadInput` naming the first line that is no JSON object."""
    try:
        return _uniform_columns(data) or dict(_columns(_records(data.decode())))
    except RecursionError:
        raise BadInput("its values are nested too deeply") from None


def _uniform_columns(data: bytes) -> dict[str, Any] | None:
    """Arrow reads flat records whose values keep their types, many times faster than Python."""
    try:
        first = json.loads(data[: data.find(b"\n")])
        # Left to itself, Arrow would turn text that looks like a time into one.
        texts = [(name, pa.string()) for name, value in first.items() if isinstance(value, str)]
        options = pyarrow.json.ParseOptions(explicit_schema=pa.schema(texts))
        table = pyarrow.json.read_json(pa.BufferReader(data), parse_options=options)
    except (ValueError, AttributeError, pa.ArrowException):
        return None
    if any(pa.types.is_struct(kind) or pa.types.is_timestamp(kind) for kind in table.schema.types):
        return None
    return {name: table[name] for name in dict.fromkeys([*first, *table.column_names])}


def _records(text: str) -> list[Record]:
    is_array = text.lstrip().startswith("[") and text.lstrip("[ \t\r\n").startswith(("{", "]"))
    if is_array:
        return [_record(value, f"item {at:,}") for at, value in enumerate(_parse(text, 1), 1)]
    lines = enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1)
    return [_record(_parse(line, at), f"line {at:,}") for at, line in lines if line.strip()]


def _parse(text: str, line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line += error.lineno - 1
        raise BadInput(f"line {line:,} is not JSON: {error.msg} at column {error.colno}") from None


def _record(value: Any, place: str) -> Record:
    if not isinstance(value, dict):
        raise BadInput(f'{place} is not an object such as {{"amount": 12.5}}')
    return value


def _columns(records: list[Record], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key in dict.fromkeys(key for record in records for key in record):
        cells = [record.get(key) for record in records]
        given = [cell for cell in cells if cell is not None]
        are_objects = set(map(type, given)) == {dict}
        if are_objects and not any(cell.keys() & _WHOLE_CELLS for cell in given):
            yield from _columns([cell or {} for cell in cells], f"{prefix}{key}.")
            continue
        containers = [cell for cell in given if isinstance(cell, list | dict)]
        if 2 * len(containers) > len(given):
            yield prefix + key, nested_column(cells)
        else:
            yield prefix + key, to_arrow(cells)


def nested_column(cells: list[Any]) -> Any:
    """Lists or objects as Arrow, or as they are if their shapes differ, so none spoils another."""
    try:
        return pa.array(cells)
    except (pa.ArrowException, OverflowError):
        return cells
