"""A numbered batch whose rows come by column. It is read just as the same rows would be."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from driftseal.contracts.errors import BadInput
from driftseal.contracts.names import INVALID
from driftseal.contracts.spelling import counted
from driftseal.gateway import limits
from driftseal.gateway.admission import TimeReader
from driftseal.gateway.body import packed_numbers
from driftseal.gateway.policies import IngestPolicy
from driftseal.rows.repeats import with_ids
from driftseal.rows.responses import responses_to_rows
from driftseal.rows.values import as_text, cell_lengths
from driftseal_client.rows.times import MICROSECONDS

Cells: TypeAlias = list[Any] | NDArray[Any] | pa.Array

_PLAIN_FIELDS = {"time", "id", "label", "score", "probabilities", "trace_id", "model_revision"}
_TEXT_OR_NULL = {str, type(None)}
_NO_IDS = pa.array(["", INVALID])
_FORMS = 'an array, {"float64": ...}, {"int64": ...} or {"texts": [...], "codes": ...}'


class PostedColumns(NamedTuple):
    fields: dict[str, Cells]
    features: dict[str, Cells]

    @property
    def row_count(self) -> int:
        return len(self.fields["time"])

    def rows(self) -> list[dict[str, Any]]:
        rows = _by_row(self.fields, self.row_count)
        for row, features in zip(rows, _by_row(self.features, self.row_count), strict=True):
            row["features"] = features
        return rows

    def sanitize(self, policy: IngestPolicy, made_ids: pa.Array) -> pa.Table | None:
        """Only what the policy declares. None if any row needs a look of its own."""
        if self.fields.keys() - _PLAIN_FIELDS or not policy.features.are_plain(set(self.features)):
            return None
        times = _timely(self.fields["time"], TimeReader(policy.rules))
        if times is None or not _are_usable_ids(self.fields.get("id", [])):
            return None
        declared = {*policy.allowlist.numeric, *policy.allowlist.categorical}
        features = {name: cells for name, cells in self.features.items() if name in declared}
        fields = self.fields | {"output": self.fields.get("label", [])}
        return with_ids(responses_to_rows(times, features, fields, policy.allowlist), made_ids)


def read_columns(given: dict[str, Any]) -> PostedColumns:
    """Raises `BadInput`, or `TooLarge` before a small body can unpack into a large one."""
    fields = dict(given)
    features = fields.pop("features", {})
    if "time" not in fields or not isinstance(features, dict):
        raise BadInput('columns: it needs "time", and "features" must be an object of columns')
    reader = _ColumnReader()
    return PostedColumns(
        {name: reader.read(name, column) for name, column in fields.items()},
        {name: reader.read(name, column) for name, column in features.items()},
    )


class _BadPacking(Exception):
    """The text is not base64 of whole numbers."""


class _ColumnReader:
    """Holds one request's columns to one length, and to the request's limits."""

    def __init__(self) -> None:
        self._first: tuple[str, int] | None = None  # that column's name and length
        self._values = 0
        self._text_bytes = 0

    def read(self, name: str, column: Any) -> Cells:
        quoted = repr(name[: limits.QUOTED_CHARACTERS])
        where = f"columns: {quoted}"
        try:
            cells = self._unpack(column)
        except _BadPacking:
            raise BadInput(f"{where} has base64 that is cut short or damaged") from None
        except (ValueError, IndexError):
            raise BadInput(f"{where} must be {_FORMS}, with packed numbers in base64") from None
        self._first = self._first or (quoted, len(cells))
        first, length = self._first
        if len(cells) != length:
            raise BadInput(
                f"{where} has {counted(len(cells), 'value')}, but {first} has {length:,}"
            )
        self._values += len(cells)
        limits.check_rows(len(cells))
        limits.check_values(self._values)
        return cells

    def _unpack(self, column: Any) -> Cells:
        match column:
            case list():
                return column
            case {"float64": str(packed)}:
                return _numbers(packed, "<f8")
            case {"int64": str(packed)}:
                return _numbers(packed, "<i8")
            case {"texts": list(texts), "codes": str(packed)} if _are_texts(texts):
                codes = _numbers(packed, "<u2")
                return self._look_up(pa.array(texts, pa.string()), codes)
        raise ValueError

    def _look_up(self, texts: pa.Array, codes: NDArray[np.uint16]) -> pa.Array:
        limits.check_rows(len(codes))
        self._text_bytes += int(cell_lengths(texts).take(codes).sum())
        limits.check_bytes(self._text_bytes)
        return texts.take(codes)


def _numbers(packed: str, kind: str) -> NDArray[Any]:
    try:
        return packed_numbers(packed, kind)
    except ValueError:
        raise _BadPacking from None


def _are_texts(cells: list[Any]) -> bool:
    return set(map(type, cells)) <= _TEXT_OR_NULL


def _by_row(columns: dict[str, Cells], count: int) -> list[dict[str, Any]]:
    if not columns:
        return [{} for _ in range(count)]
    lists = [cells if isinstance(cells, list) else cells.tolist() for cells in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


def _timely(cells: Cells, reader: TimeReader) -> NDArray[np.int64] | None:
    """The times, if all are packed microseconds that a window would take."""
    if not isinstance(cells, np.ndarray) or cells.dtype.kind != "i" or not len(cells):
        return None
    for bound in (int(cells.min()), int(cells.max())):
        try:
            reader.read(bound)
        except BadInput:
            return None
        if bound not in MICROSECONDS:
            return None
    return cells


def _are_usable_ids(cells: Cells) -> bool:
    """A row may lack one."""
    is_text = _are_texts(cells) if isinstance(cells, list) else isinstance(cells, pa.Array)
    return is_text and not pc.is_in(as_text(cells), _NO_IDS).true_count
