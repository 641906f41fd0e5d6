"""Users' files, as tables. Whatever is skipped or assumed on the way is logged as a warning."""

import gzip
import os
import zlib
from pathlib import Path
from typing import Any

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet

from driftseal.contracts.errors import BadInput
from driftseal.files.delimited import read_delimited
from driftseal.files.folders import read_folder
from driftseal.files.records import read_records
from driftseal.files.sheet import Sheet
from driftseal.rows.frame import Frame

_MOST_TEXT_BYTES = 2**31 - 1  # what one Arrow column of strings can hold
_CHUNK_BYTES = 2**24
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]  # the last is Excel's plain CSV
_JSON_SUFFIXES = {".jsonl", ".ndjson", ".json"}

# How files of each kind begin.
_GZIP = b"\x1f\x8b"
_PARQUET = b"PAR1"
_FEATHER = b"ARROW1"
_ARROW_STREAM = b"\xff\xff\xff\xff"
_NUMPY = b"\x93NUMPY"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read(source: Any, like: Frame | None = None) -> Frame:
    """A path, or any table that `Frame` takes. Raises `BadInput` naming the file and the cause.

    What a file leaves in doubt is settled as it was in `like`.
    """
    if not isinstance(source, str | os.PathLike):
        return Frame.of(source)
    path = Path(source).expanduser()
    try:
        return read_folder(path, like, read) if path.is_dir() else _read_file(path, like)
    except FileNotFoundError:
        raise BadInput(f"there is no file {path}") from None
    except (OSError, EOFError, ValueError, zlib.error, pa.ArrowException) as error:
        raise BadInput(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


def _read_file(path: Path, like: Frame | None) -> Frame:
    """A file's first bytes say what it is, whatever its name."""
    with path.open("rb") as raw, gzip.open(raw) if raw.peek().startswith(_GZIP) else raw as file:
        start = file.peek(len(_NUMPY))
        if start.startswith(_PARQUET):
            return Frame.of(pyarrow.parquet.ParquetFile(pa.BufferReader(file.read())).read())
        if start.startswith(_FEATHER):
            return Frame.of(pyarrow.feather.read_table(pa.BufferReader(file.read())))
        if start.startswith(_ARROW_STREAM):
            return Frame.of(pa.ipc.open_stream(file.read()).read_all())
        if start.startswith(_NUMPY):
            return _of_array(np.load(file, allow_pickle=False))
        if start.startswith(_WORKBOOKS):
            raise BadInput(
                "it is a workbook or a zip archive; save the table as CSV, Parquet or JSON Lines"
            )
        data = bytearray()
        for chunk in iter(lambda: file.read(_CHUNK_BYTES), b""):
            data += chunk
            if len(data) > _MOST_TEXT_BYTES:
                raise BadInput("it holds more than 2 GiB of text; save it as Parquet")
    return _of_text(path, _as_utf8(bytes(data)), like)


def _as_utf8(data: bytes) -> bytes:
    text = charset_normalizer.from_bytes(
        data, cp_isolation=_ENCODINGS, threshold=1.0, preemptive_behaviour=False
    ).best()
    if text is None:
        raise BadInput("it is not text in UTF-8, UTF-16 or Windows-1252; save it as CSV in UTF-8")
    return str(text).encode()


def _of_text(path: Path, data: bytes, like: Frame | None) -> Frame:
    if not data or data.isspace():
        raise BadInput("it is empty")
    if data[:200].lstrip(b"[ \t\r\n").startswith(b"{") or _JSON_SUFFIXES & set(path.suffixes):
        return Sheet.of_cells(path, read_records(data).items(), like)
    return read_delimited(path, data, like)


def _of_array(array: np.ndarray) -> Frame:
    if not array.dtype.names and (array.ndim != 2 or array.dtype.kind not in "fiu"):
        raise BadInput(
            f"it holds {array.dtype} of shape {array.shape}, and embeddings are a 2-D array of numbers"
        )
    return Frame.of(array)
