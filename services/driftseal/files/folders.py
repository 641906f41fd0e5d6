"""A folder of parts, as Spark, Dask and Arrow write them, read as one table."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from driftseal.contracts.errors import BadInput
from driftseal.contracts.spelling import counted
from driftseal.files.sheet import Sheet
from driftseal.rows.frame import Frame
from driftseal.rows.parts import folded
from driftseal.rows.values import as_text, is_arrow, python_cells

log = logging.getLogger(__name__)

_BINARY_SUFFIXES = {".parquet", ".pq", ".feather", ".arrow", ".orc"}
_SUFFIXES = _BINARY_SUFFIXES | {".csv", ".tsv", ".jsonl", ".ndjson", ".json"}
_BINARY_STARTS = (b"PAR1", b"ARROW1", b"ORC")  # Hive gives its parts no suffix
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
    """Reads each part with `read`. A column that a part lacks is missing in its rows.

    A subfolder `name=value` adds a column. Raises `BadInput` if the folder has no parts.
    """
    _require_plain_folder(folder)
    paths = _find_parts(folder)
    parts = [read(path, like) for path in paths]
    columns_by_part = [
        _columns(path.relative_to(folder), part) for path, part in zip(paths, parts, strict=True)
    ]
    spellings: dict[str, str] = {}
    for columns in columns_by_part:
        for key, (name, _) in columns.items():
            spellings.setdefault(key, name)

    united = {}
    for key, name in spellings.items():
        pieces = [
            columns[key][1] if key in columns else pa.nulls(part.count)
            for columns, part in zip(columns_by_part, parts, strict=True)
        ]
        united[name] = _unite(pieces)
    first = parts[0]
    if isinstance(first, Sheet):
        return Sheet.of_cells(
            folder, united.items(), like, first.separator, first.has_header, first.row_labels
        )
    count = sum(part.count for part in parts)
    return Frame(list(united), count, list(united.values()).__getitem__)


def _require_plain_folder(folder: Path) -> None:
    """Refuses a table that has a log, and any one partition of such a table."""
    root = folder.resolve()
    while "=" in root.name:
        root = root.parent
    for pattern, kind in _TABLE_FORMATS.items():
        if any(folder.rglob(pattern)) or any(root.glob(pattern)):
            raise BadInput(
                f"it is {kind} table, whose files may be out of date. "
                "Load it with its own library, and pass the table or save it as Parquet"
            )


def _find_parts(folder: Path) -> list[Path]:
    parts = []
    skipped = []
    for path in sorted(folder.rglob("*")):
        if _is_hidden(path.relative_to(folder)) or not path.is_file() or not path.stat().st_size:
            continue
        if _is_part(path):
            parts.append(path)
        else:
            skipped.append(path.name)
    if not parts:
        raise BadInput(
            "it is a folder with no Parquet, CSV or JSON Lines files (for images, give --extractor)"
        )
    if skipped:
        files = counted(len(skipped), "file")
        log.warning("%s: skipped %s of no known format, such as %r", folder, files, skipped[0])
    return parts


def _is_hidden(path: Path) -> bool:
    """As `_SUCCESS` and `.part-0.crc` are. A partition's name may begin in any way."""
    return any(step.startswith((".", "_")) and "=" not in step for step in path.parts)


def _is_part(path: Path) -> bool:
    if _SUFFIXES.intersection(map(str.lower, path.suffixes)):
        return True
    with path.open("rb") as file:
        return file.peek().startswith(_BINARY_STARTS)


def _columns(path: Path, part: Frame) -> dict[str, tuple[str, Any]]:
    """By folded name: each column's own name, and its cells as they are in the file."""
    columns = {}
    for step in path.parent.parts:
        name, separator, value = map(unquote, step.partition("="))
        if separator:
            cell = pa.scalar(None if value == _NO_VALUE else value, pa.string())
            columns[folded(name)] = (name, pa.repeat(cell, part.count))
    for place, name in enumerate(part.names):
        # Two names of one part that differ only in case stay two columns.
        is_unambiguous = part.place(folded(name)) == place
        key = folded(name) if is_unambiguous else name
        columns[key] = (name, part.fetch(place))
    return columns


def _unite(pieces: list[Any]) -> Any:
    """In the one type that holds them all, or else as text or as Python's values."""
    if all(map(is_arrow, pieces)):
        tables = [pa.table({"": piece}) for piece in pieces]
        try:
            return pa.concat_tables(tables, promote_options="permissive").column(0)
        except pa.ArrowException:
            if not any(pa.types.is_nested(piece.type) for piece in pieces):
                return pa.chunked_array(map(as_text, pieces))
    return [cell for piece in pieces for cell in python_cells(piece)]
