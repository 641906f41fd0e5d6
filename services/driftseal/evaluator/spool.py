"""A temporary file for the parts of a large window, once they have been verified."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import IO

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftseal.contracts.errors import Unavailable
from driftseal.evaluator.watch import Watch

_SPARED_BYTES = 256 * 2**20  # the store, the log or the database may share the disk


@contextmanager
def _errors_as_unavailable() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = error.strerror
        raise Unavailable(f"the temporary folder (TMPDIR) cannot take a window: {cause}") from error


class Spool:
    """Its file has no name, so a killed process leaves no rows behind.

    Each call is a step of the watch, and may raise `Unavailable`.
    """

    def __init__(self, file: IO[bytes], watch: Watch) -> None:
        self._file = file
        self._watch = watch
        self._schemas: dict[pa.Schema, pa.Schema] = {}  # so that the parts share one

    @_errors_as_unavailable()
    def require_room(self, size: int) -> None:
        free = shutil.disk_usage(tempfile.gettempdir()).free
        if free < size + _SPARED_BYTES:
            taken = self._file.tell()
            needed = (taken + size + _SPARED_BYTES) // 2**20
            cause = f"it has {(taken + free) // 2**20:,} MiB free, and needs {needed:,} or more"
            raise OSError(errno.ENOSPC, cause)

    @_errors_as_unavailable()
    def put(self, rows: pa.Table) -> "SpooledPart":
        self._watch.step()
        self.require_room(rows.nbytes)
        bounds = [self._file.tell()]
        for column in rows.columns:
            self._file.write(pa.record_batch([column.combine_chunks()], [""]).serialize())
            bounds.append(self._file.tell())
        self._file.flush()
        schema = self._schemas.setdefault(rows.schema, rows.schema)
        return SpooledPart(self, schema, rows.num_rows, np.array(bounds))

    @_errors_as_unavailable()
    def column(self, kind: pa.DataType, start: int, stop: int) -> pa.Array:
        self._watch.step()
        data = pa.allocate_buffer(stop - start)
        os.preadv(self._file.fileno(), [data], start)
        return pa.ipc.read_record_batch(data, pa.schema([("", kind)])).column(0)


@contextmanager
def open_spool(watch: Watch) -> Iterator[Spool]:
    with _errors_as_unavailable():
        file = tempfile.TemporaryFile()  # noqa: SIM115
    try:
        yield Spool(file, watch)
    finally:
        with suppress(OSError):  # closing repeats a write that failed
            file.close()


@dataclass(frozen=True, slots=True)
class SpooledPart:
    spool: Spool
    schema: pa.Schema
    num_rows: int
    bounds: NDArray[np.int64]  # where each column starts in the file, and where the last ends

    @property
    def nbytes(self) -> int:
        return int(self.bounds[-1] - self.bounds[0])

    def select(self, columns: list[str]) -> pa.Table:
        if not columns:
            return pa.table([pa.nulls(self.num_rows)], [""]).select([])
        return pa.table({name: self._column(name) for name in columns})

    def _column(self, name: str) -> pa.Array:
        at = self.schema.get_field_index(name)
        start, stop = self.bounds[at : at + 2].tolist()
        return self.spool.column(self.schema.field(at).type, start, stop)
