"""Features that are a part of a column's cells. The feature's name says which part.

`user.age`        a field of an object
`comment.length`  the characters in a text, or the items in a list
`position.0`      an item of a list
`tags.has:sale`   whether a list holds an item
"""

import math
import unicodedata
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from driftseal.rows.values import SEQUENCES, is_null, unpacked
from driftseal.rows.written_numbers import NO_VALUE

LENGTH = "length"
HAS = "has:"


def folded(name: object) -> str:
    """Names that differ only in case, outer spaces or Unicode form are one name."""
    return unicodedata.normalize("NFKC", str(name)).strip().casefold()


def splits(name: str) -> Iterator[tuple[str, str]]:
    """Each way to read a name as a column and a path within it, the longest column first."""
    column = name
    while "." in column:
        column = column.rpartition(".")[0]
        yield column, name[len(column) + 1 :]


def part_of_column(cells: Any, path: str) -> Any:
    """`part_of` each cell."""
    if not isinstance(cells, pa.Array | pa.ChunkedArray):
        return [part_of(cell, path) for cell in cells]
    if pa.types.is_struct(cells.type) and path in cells.type.names:
        return pc.struct_field(cells, [cells.type.names.index(path)])
    return [part_of(cell, path) for cell in python_cells(cells)]


def python_cells(cells: Any) -> Any:
    if isinstance(cells, pa.Array | pa.ChunkedArray):
        return cells.to_pylist(maps_as_pydicts="lossy")
    return cells


def part_of(cell: Any, path: str) -> Any:
    """None where the part is missing, and infinity, which is invalid, in a cell of another kind."""
    cell = unpacked(cell)
    if is_null(cell):
        return None
    if isinstance(cell, Mapping):
        return _field(cell, path)
    if isinstance(cell, SEQUENCES):
        return _item(list(cell), path)
    text = unicodedata.normalize("NFC", str(cell).strip())
    if text.lower() in NO_VALUE:
        return None
    return len(text) if path == LENGTH else math.inf


def _field(cell: Mapping[Any, Any], path: str) -> Any:
    if path in cell:
        return cell[path]
    fields = {folded(key): value for key, value in cell.items()}
    if folded(path) in fields:
        return fields[folded(path)]
    for key, rest in splits(path):
        if folded(key) in fields:
            return part_of(fields[folded(key)], rest)
    return None


def _item(items: list[Any], path: str) -> Any:
    if path == LENGTH:
        return len(items)
    if path.startswith(HAS):
        return path.removeprefix(HAS) in map(str, items)
    if path.isdecimal():
        return items[int(path)] if int(path) < len(items) else None
    return math.inf if items else None
