"""A temporary file for the parts of a large window, once they have been verified."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Event
from typing import IO

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftseal.contracts.errors import DriftsealError
from driftseal.evaluator.stopping import require_running


class NoRoom(DriftsealError):
    """The temporary folder cannot take the window."""


class Spool:
    """Its file has no name, so a killed process leaves no rows behind.

    Once `stop` is set every call raises `Unavailable`, which cuts short the work on the window.
    """

    def __init__(self, file: IO[bytes], stop: Event) -> None:
        self._file = file
        self._stop = stop
        self._schemas: dict[pa.Schema, pa.Schema] = {}  # so that the parts share one

    def put(self, rows: pa.Table) -> "SpooledPart":
        require_running(self._stop)
        bounds = [self._file.tell()]
        for column in rows.columns:
            self._file.write(pa.record_batch([column.combine_chunks()], [""]).serialize())
            bounds.append(self._file.tell())
        self._file.flush()
        schema = self._schemas.setdefault(rows.schema, rows.schema)
        return SpooledPart(self, schema, rows.num_rows, np.array(bounds))

    def column(self, kind: pa.DataType, start: int, stop: int) -> pa.Array:
        require_running(self._stop)
        data = pa.allocate_buffer(stop - start)
        os.preadv(self._file.fileno(), [data], start)
        return pa.ipc.read_record_batch(data, pa.schema([("", kind)])).column(0)


@contextmanager
def open_spool(stop: Event) -> Iterator[Spool]:
    """Raises `NoRoom` if the file cannot be made, or written to within the block."""
    try:
        with tempfile.TemporaryFile() as file:
            yield Spool(file, stop)
    except OSError as error:
        raise NoRoom(error.strerror) from error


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
