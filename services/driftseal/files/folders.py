"""A folder of parts, as Spark, Dask and Arrow write them, read as one table."""

from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from driftseal.contracts.errors import BadInput
from driftseal.files.sheet import Sheet
from driftseal.rows.frame import Frame
from driftseal.rows.parts import folded, python_cells
from driftseal.rows.values import as_text

_SUFFIXES = {".parquet", ".pq", ".feather", ".arrow", ".csv", ".tsv", ".jsonl", ".ndjson", ".json"}
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
# In these, a log says which of the files still count.
_TABLE_FORMATS = {
    "_delta_log": "a Delta Lake",
    "metadata/*.metadata.json": "an Iceberg",
    ".hoodie": "a Hudi",
}


def read_folder(
    folder: Path, like: Frame | None, read: Callable[[Path, Frame | None], Frame]
) -> Frame:
    """A column that a part lacks is missing in its rows. A subfolder `name=value` adds a column."""
    _require_plain_folder(folder)
    paths = [path for path in sorted(folder.rglob("*")) if _is_part(path, folder)]
    if not paths:
        raise BadInput(
            "it is a folder with no Parquet, CSV or JSON Lines files (for images, give --extractor)"
        )
    parts = [read(path, like) for path in paths]
    columns = [
        _columns(path.relative_to(folder), part) for path, part in zip(paths, parts, strict=True)
    ]
    names: dict[str, str] = {}
    for own in columns:
        names |= {key: name for key, (name, _) in own.items() if key not in names}
    united = {}
    for key, name in names.items():
        pieces = [
            own[key][1] if key in own else pa.nulls(part.count)
            for own, part in zip(columns, parts, strict=True)
        ]
        united[name] = _unite(pieces)
    first = parts[0]
    if not isinstance(first, Sheet):
        return Frame(list(united), sum(p.count for p in parts), list(united.values()).__getitem__)
    return Sheet.of_cells(
        folder, united.items(), like, first.separator, first.has_header, first.row_labels
    )


def _require_plain_folder(folder: Path) -> None:
    """A part of such a table is no more current than the whole."""
    roots = [folder.resolve()]
    while "=" in roots[-1].name:
        roots.append(roots[-1].parent)
    for pattern, kind in _TABLE_FORMATS.items():
        if any(folder.rglob(pattern)) or any(roots[-1].glob(pattern)):
            raise BadInput(
                f"it is {kind} table, whose files may be out of date. "
                "Load it with its own library, and pass the table or save it as Parquet"
            )


def _is_part(path: Path, folder: Path) -> bool:
    steps = path.relative_to(folder).parts
    is_hidden = any(step.startswith((".", "_")) and "=" not in step for step in steps)
    if is_hidden or not _SUFFIXES.intersection(map(str.lower, path.suffixes)):
        return False
    return path.is_file() and path.stat().st_size > 0


def _columns(path: Path, part: Frame) -> dict[str, tuple[str, Any]]:
    """By folded name: each column's own name, and its cells as they are in the file."""
    columns = {}
    for step in path.parent.parts:
        name, separator, value = map(unquote, step.partition("="))
        if separator:
            cell = pa.scalar(None if value == _NO_VALUE else value, pa.string())
            columns[folded(name)] = (name, pa.repeat(cell, part.count))
    for place, name in enumerate(part.names):
        is_own = part.place(folded(name)) == place
        columns[folded(name) if is_own else name] = (name, part.fetch(place))
    return columns


def _unite(pieces: list[Any]) -> Any:
    """In the one type that holds them all, or else as text or as Python's values."""
    if all(isinstance(piece, pa.Array | pa.ChunkedArray) for piece in pieces):
        tables = [pa.table({"": piece}) for piece in pieces]
        try:
            return pa.concat_tables(tables, promote_options="permissive").column(0)
        except pa.ArrowException:
            if not any(pa.types.is_nested(piece.type) for piece in pieces):
                return pa.chunked_array(map(as_text, pieces))
    return [cell for piece in pieces for cell in python_cells(piece)]
