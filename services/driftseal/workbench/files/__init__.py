"""Users' files, as tables. Whatever is skipped or assumed on the way is logged as a warning."""

import gzip
import json
import os
import zlib
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from driftseal.contracts.errors import BadInput
from driftseal.rows.frame import Frame
from driftseal.workbench.files.delimited import read_delimited
from driftseal.workbench.files.records import read_records
from driftseal.workbench.files.sheet import Sheet

_MOST_TEXT_BYTES = 2**31 - 1  # what one Arrow column of strings can hold
_CHUNK_BYTES = 2**24
_GZIP, _PARQUET, _NUMPY, _ZIP = b"\x1f\x8b", b"PAR1", b"\x93NUMPY", b"PK\x03\x04"


def read(source: Any, like: Frame | None = None) -> Frame:
    """A path, or any table that `Frame` takes. What a file leaves in doubt is settled as it was in `like`."""
    if not isinstance(source, str | os.PathLike):
        return Frame.of(source)
    path = Path(source).expanduser()
    try:
        return _read_file(path, like)
    except FileNotFoundError:
        raise BadInput(f"there is no file {path}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BadInput(f"cannot read {path}: line {line:,} is not UTF-8 text; save it as CSV in UTF-8") from None
    except (OSError, EOFError, ValueError, zlib.error, pa.ArrowException) as error:
        raise BadInput(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


def _read_file(path: Path, like: Frame | None) -> Frame:
    """A file's first bytes say what it is, whatever its name."""
    if path.is_dir():
        if not any(path.rglob("*.parquet")):
            raise BadInput("it is a folder with no Parquet files (for images, give --extractor)")
        return _of_parquet(pyarrow.parquet.read_table(path))
    with path.open("rb") as raw, gzip.open(raw) if raw.peek().startswith(_GZIP) else raw as file:
        start = file.peek(len(_NUMPY))
        if start.startswith(_PARQUET):
            return _of_parquet(pyarrow.parquet.ParquetFile(pa.BufferReader(file.read())).read())
        if start.startswith(_NUMPY):
            return _of_array(np.load(file, allow_pickle=False))
        if start.startswith(_ZIP):
            raise BadInput("it is a workbook or a zip archive; save the table as CSV, Parquet or JSON Lines")
        data = b"".join(islice(iter(lambda: file.read(_CHUNK_BYTES), b""), _MOST_TEXT_BYTES // _CHUNK_BYTES + 1))
    if len(data) > _MOST_TEXT_BYTES:
        raise BadInput("it holds more than 2 GiB of text; save it as Parquet")
    data = data.decode(json.detect_encoding(data)).encode()
    if not data or data.isspace():
        raise BadInput("it is empty")
    is_json = data[:200].lstrip(b"[ \t\r\n").startswith(b"{") or {".jsonl", ".ndjson", ".json"} & set(path.suffixes)
    if is_json:
        return Sheet.of_cells(path, read_records(data).items(), like)
    return read_delimited(path, data, like)


def _of_parquet(table: pa.Table) -> Frame:
    return Frame.of(table.drop_columns([name for name in table.column_names if name.startswith("__index_level_")]))


def _of_array(array: np.ndarray) -> Frame:
    if array.ndim != 2 or array.dtype.kind not in "fiu":
        raise BadInput(f"it holds {array.dtype} of shape {array.shape}, and embeddings are a 2-D array of numbers")
    return Frame.of(array)
