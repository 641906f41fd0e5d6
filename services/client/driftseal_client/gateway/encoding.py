"""Responses as JSON that the gateway reads as `driftseal.Producer` would read the objects."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import repeat
from numbers import Real
from typing import Any, cast

from driftseal_client.clock import to_datetime
from driftseal_client.gateway.packing import in_base64, packed, packed_times
from driftseal_client.names import INVALID
from driftseal_client.rows.layout import Layout
from driftseal_client.rows.numbers import may_spell_number
from driftseal_client.rows.responses import FIELDS, Defaults, Response, is_placeholder
from driftseal_client.rows.times import MICROSECONDS
from driftseal_client.rows.values import is_null, is_numpy, is_sequence, spell
from driftseal_client.sending.numbering import HeartbeatFields

_ROW_FIELDS = ("time", "features", *("label" if name == "output" else name for name in FIELDS))
_AS_THEY_ARE = frozenset({float, bool, type(None)})
_LEAST_COLUMN_ROWS = 50
_LARGE_FIELDS = ("logprobs", "embedding", "embeddings")  # their own numbers are most of their cost


def _as_builtin(value: Any) -> Any:
    return dict(value) if isinstance(value, Mapping) else value.tolist()


to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_as_builtin).encode


def as_record(response: Response) -> dict[str, Any] | None:
    if is_placeholder(response):
        return None
    pairs = zip(_ROW_FIELDS, response, strict=True)
    return {name: value for name, value in pairs if value is not None}


def heartbeat_fields(heartbeat: HeartbeatFields) -> dict[str, Any]:
    fields = dict(vars(heartbeat))
    for name in ("time", "earliest", "latest"):
        if fields[name] is not None:
            fields[name] = _time(fields[name])
    return fields


class RowEncoder:
    """Writes only what the layout keeps. A value that would be invalid is not written out."""

    def __init__(self, keep: Layout, defaults: Defaults) -> None:
        self._categorical = frozenset(keep.categorical)
        self._embedding_names = keep.embeddings
        self._named_extractors = defaults.named_extractors
        fields = {"model_revision": defaults.model_revision, "extractor": defaults.extractor}
        self._defaults = {name: value for name, value in fields.items() if value}
        self._writers: dict[str, Callable[[Any], Any]] = {
            "time": _time,
            "features": self._features,
            "id": _id,
            "trace_id": spell,
            "model_revision": spell,
        }
        if keep.output:
            self._writers |= {"label": _label, "score": _number, "probabilities": _numbers}
        if keep.topk:
            self._writers["logprobs"] = dict
        if keep.embedding:
            self._writers |= {"embedding": _vector, "extractor": spell}
        if keep.embeddings:
            self._writers["embeddings"] = self._embeddings

    def encode(self, record: Mapping[str, Any]) -> bytes:
        writers = self._writers
        given = {**self._defaults, **record}
        row = {name: writers[name](value) for name, value in given.items() if name in writers}
        return to_json(row).encode(errors="replace")

    def columns(self, records: Sequence[Mapping[str, Any] | None]) -> dict[str, Any] | None:
        """The rows by column, which the gateway reads far faster. None for rows that go as rows."""
        if len(records) < _LEAST_COLUMN_ROWS or None in records:
            return None
        rows = cast(Sequence[Mapping[str, Any]], records)
        names = self._writers.keys() & set(self._defaults).union(*rows)
        if not names.isdisjoint(_LARGE_FIELDS):
            return None
        columns: dict[str, Any] = {}
        for name in names - {"features"}:
            cells = [row.get(name, self._defaults.get(name)) for row in rows]
            write = self._writers[name]
            written = [None if cell is None else write(cell) for cell in cells]
            columns[name] = packed_times(written) if name == "time" else packed(written)
        return columns | {"features": self._feature_columns([row["features"] for row in rows])}

    def _feature_columns(self, features: list[dict[str, Any]]) -> dict[str, Any]:
        columns = {}
        for name in set().union(*features):
            cells = list(map(dict.get, features, repeat(name)))
            if not _AS_THEY_ARE.issuperset(map(type, cells)):
                write = self._writer_of(name)
                cells = [cell if type(cell) in _AS_THEY_ARE else write(cell) for cell in cells]
            columns[name] = packed(cells)
        return columns

    def _writer_of(self, feature: str) -> Callable[[Any], Any]:
        return spell if feature in self._categorical else _number

    def _features(self, features: dict[str, Any]) -> dict[str, Any]:
        written = dict(features)
        for name, value in features.items():
            if type(value) not in _AS_THEY_ARE:
                written[name] = self._writer_of(name)(value)
        return written

    def _embeddings(self, embeddings: dict[str, dict[str, Any]]) -> dict[str, Any]:
        written = {}
        for name in self._embedding_names:
            cell = embeddings.get(name, {})
            if "vector" in cell:
                extractor = spell(cell.get("extractor")) or self._named_extractors.get(name)
                written[name] = {"vector": _vector(cell["vector"]), "extractor": extractor}
        return written


def _time(instant: int) -> int | str:
    return instant if instant in MICROSECONDS else to_datetime(instant).isoformat()


def _id(value: Any) -> str | None:
    """Without a usable id, a row gets one from its number."""
    text = spell(value)
    return None if text in ("", INVALID) else text


def _label(value: Any) -> Any:
    lists_several = is_sequence(value) and not is_null(value)  # NumPy's `masked` is an array
    return list(map(spell, value)) if lists_several else spell(value)


def _number(value: Any) -> float | str | None:
    """Anything but a number goes as text if it may spell one, and is otherwise invalid."""
    if isinstance(value, float | int | Real) and not is_numpy(value, "timedelta64"):
        with suppress(OverflowError):
            return float(value)
    text = spell(value)
    return text if text is None or may_spell_number(text) else INVALID


def _numbers(values: Any) -> Any:
    return values if isinstance(values, list) else values.tolist()


def _vector(values: Any) -> str:
    """Base64 of little-endian float32, which is a quarter of the size of its digits."""
    return in_base64("f", values.tolist())
