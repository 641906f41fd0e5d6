"""Users' files, as tables. Whatever is skipped or assumed on the way is logged as a warning."""

import bz2
import gzip
import logging
import lzma
import os
import re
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

log = logging.getLogger(__name__)

_MOST_TEXT_BYTES = 2**31 - 1  # what one Arrow column of strings can hold
_CHUNK_BYTES = 2**24
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]  # the last is Excel's plain CSV
_ACCENTED_WORD = re.compile(r"\w{0,20}[^\x00-\x7f][\w\x80-\u2122]{0,20}")
_JSON_SUFFIXES = {".jsonl", ".ndjson", ".json"}

# How files of each kind begin.
_PARQUET = b"PAR1"
_FEATHER = b"ARROW1"
_ARROW_STREAM = b"\xff\xff\xff\xff"
_NUMPY = b"\x93NUMPY"
_ORC = b"ORC"
_DECOMPRESSORS: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY&SY": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
_REFUSED_FORMATS = {
    b"PK\x03\x04": "a workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "a workbook",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard",
    b"Obj\x01": "an Avro file",
}
_UNREADABLE = (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError, pa.ArrowException)


def read(source: Any, like: Frame | None = None) -> Frame:
    """Reads a path, or any table that `Frame` takes. Raises `BadInput` with the file and cause.

    What a file leaves in doubt, such as its decimal mark, is settled as it was in `like`.
    """
    if not isinstance(source, str | os.PathLike):
        return Frame.of(source)
    path = Path(source).expanduser()
    try:
        return read_folder(path, like, read) if path.is_dir() else _read_file(path, like)
    except FileNotFoundError:
        raise BadInput(f"there is no file {path}") from None
    except _UNREADABLE as error:
        cause = getattr(error, "strerror", None) or error
        raise BadInput(f"cannot read {path}: {cause}") from None


def _read_file(path: Path, like: Frame | None) -> Frame:
    """A file's first bytes say what it is, whatever its name."""
    with path.open("rb") as raw, _decompressed(raw) as file:
        start = file.peek(len(_NUMPY))
        if start.startswith(_PARQUET):
            return Frame.of(pyarrow.parquet.ParquetFile(pa.BufferReader(file.read())).read())
        if start.startswith(_FEATHER):
            return Frame.of(pyarrow.feather.read_table(pa.BufferReader(file.read())))
        if start.startswith(_ARROW_STREAM):
            return Frame.of(pa.ipc.open_stream(file.read()).read_all())
        if start.startswith(_NUMPY):
            return _of_array(np.load(file, allow_pickle=False))
        for magic, kind in _REFUSED_FORMATS.items():
            if start.startswith(magic):
                raise BadInput(f"it is {kind}; save the table as CSV, Parquet or JSON Lines")
        data = _read_bounded(file)
    # A CSV file may begin with these letters too, but ORC also has them before its last byte.
    if data.startswith(_ORC) and data.endswith(_ORC, 0, -1):
        from pyarrow import orc  # noqa: PLC0415 (some builds of Arrow lack it)

        return Frame.of(orc.read_table(pa.BufferReader(data)))
    return _of_text(path, _as_utf8(path, data), like)


def _decompressed(raw: Any) -> Any:
    for magic, open_compressed in _DECOMPRESSORS.items():
        if re.match(magic, raw.peek()):
            return open_compressed(raw)
    return raw


def _read_bounded(file: Any) -> bytes:
    data = bytearray()
    for chunk in iter(lambda: file.read(_CHUNK_BYTES), b""):
        data += chunk
        if len(data) > _MOST_TEXT_BYTES:
            raise BadInput("it holds more than 2 GiB; save it as Parquet")
    return bytes(data)


def _as_utf8(path: Path, data: bytes) -> bytes:
    text = charset_normalizer.from_bytes(
        data, cp_isolation=_ENCODINGS, threshold=1.0, preemptive_behaviour=False
    ).best()
    if text is None:
        raise BadInput("it is not text in UTF-8, UTF-16 or Windows-1252; save it as CSV in UTF-8")
    accented = _ACCENTED_WORD.search(str(text)) if text.encoding == "cp1252" else None
    if accented:  # nothing in the bytes tells one Windows code page from another
        log.warning(
            "%s: read as Windows-1252, which gives %r; if that is wrong, save it as CSV in UTF-8",
            path,
            accented[0],
        )
    return str(text).encode()


def _of_text(path: Path, data: bytes, like: Frame | None) -> Frame:
    if not data or data.isspace():
        raise BadInput("it is empty")
    begins_with_object = data[:200].lstrip(b"[ \t\r\n").startswith(b"{")
    if begins_with_object or _JSON_SUFFIXES.intersection(path.suffixes):
        return Sheet.of_cells(path, read_records(data).items(), like)
    return read_delimited(path, data, like)


def _of_array(array: np.ndarray) -> Frame:
    is_matrix = array.ndim == 2 and array.dtype.kind in "fiu"
    if not is_matrix and not array.dtype.names:
        raise BadInput(
            f"it holds {array.dtype} of shape {array.shape}, "
            "and embeddings are a 2-D array of numbers"
        )
    return Frame.of(array)
