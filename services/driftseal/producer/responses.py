"""Single responses as the serving thread leaves them, and their conversion to rows on the sender's thread."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import cache
from itertools import repeat
from operator import contains, is_not, itemgetter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from driftseal.contracts.policy.columns import Columns
from driftseal.contracts.time import SECOND, to_instant
from driftseal.rows import layout
from driftseal.rows.frame import Frame
from driftseal.rows.layout import Layout
from driftseal.rows.normalise import normalise_columns
from driftseal.rows.times import as_times
from driftseal.rows.values import as_text

Time = datetime | np.datetime64 | str | float
_LATEST_SECONDS = 1e11  # a larger number is in a finer unit
_MAY_BE_VIEWS = (layout.EVENT_TIME, layout.PROBABILITIES, layout.TOPK, layout.VECTOR)


class DeclaredFeatures:
    """Picks the declared features from what a server passes, so that nothing else waits in the queue."""

    def __init__(self, keep: Layout) -> None:
        self._names = {*keep.numeric, *keep.categorical}
        self._alike = {name.strip().casefold(): name for name in (*keep.numeric, *keep.categorical)}

    def of(self, features: Mapping[str, Any]) -> dict[str, Any]:
        """A name may differ in case or outer spaces, as a table's column may."""
        own = dict(features)
        if self._names.issuperset(own):
            return own
        undeclared = [(key, own.pop(key)) for key in list(own) if key not in self._names]
        if len(own) < len(self._names):
            for key, value in undeclared:
                if name := self._alike.get(str(key).strip().casefold()):
                    own.setdefault(name, value)
        return own


def instant(time: Time) -> int:
    if isinstance(time, str):
        time = datetime.fromisoformat(time)
    if isinstance(time, datetime):
        return to_instant(time)
    if isinstance(time, np.datetime64):
        return to_instant(time.astype("datetime64[us]").item())
    if abs(time) < _LATEST_SECONDS:
        return round(float(time) * SECOND)
    return int(as_times([time], "time")[0].value)


def copy_numbers(values: Any) -> np.ndarray[Any, Any]:
    try:
        return np.array(values, np.float64).reshape(-1)
    except (TypeError, ValueError):
        return np.array([np.nan])


def copy_rows(rows: pa.Table) -> pa.Table:
    """Rows that share no memory with the caller's table."""
    for at, name in enumerate(rows.schema.names):
        if name in _MAY_BE_VIEWS and len(rows):
            rows = rows.set_column(at, name, pa.concat_arrays(rows.column(at).chunks))
    return rows


class Response(NamedTuple):
    """The order of the plain tuples in the queue. The middle fields are named as in `Columns`."""

    time: int
    features: dict[str, Any]
    output: Any
    score: Any
    probabilities: Any
    logprobs: Any
    embedding: Any
    id: Any
    trace_id: Any
    model_revision: Any


@cache
def _named_as_themselves(*fields: str) -> Columns:
    return Columns(**{name: name for name in fields if name != "model_revision"})


def to_rows(responses: list[tuple[Any, ...]], keep: Layout) -> pa.Table:
    return fields_to_rows(dict(zip(Response._fields, zip(*responses, strict=True), strict=True)), keep)


def fields_to_rows(fields: Mapping[str, Sequence[Any]], keep: Layout) -> pa.Table:
    """`fields` has the time and features of each response, and any of their other fields."""
    times, declared = fields["time"], by_key(fields["features"], (*keep.numeric, *keep.categorical))
    given = {
        name: fields[name] for name in Response._fields[2:] if any(map(is_not, fields.get(name, ()), repeat(None)))
    }

    columns = {layout.EVENT_TIME: pa.array(times, layout.TIMESTAMP)}
    if "model_revision" in given:
        columns[layout.MODEL_REVISION] = as_text(given["model_revision"])
    # Two passes, because a feature may well be named "score" or "id".
    columns |= normalise_columns(Frame.of(declared), keep, _named_as_themselves())
    columns |= normalise_columns(
        Frame.of(given), replace(keep, numeric=(), categorical=()), _named_as_themselves(*given)
    )
    return pa.table(columns)


def by_key(dicts: Sequence[dict[str, Any]], keys: Sequence[str]) -> dict[str, list[Any]]:
    """A column for each key that some dict has, with None where one lacks it."""
    columns: dict[str, list[Any]] = {}
    # The keys that all have are taken in one visit to each dict, as going back to it costs more than a look-up.
    with suppress(KeyError):
        if len(common := [key for key in keys if key in dicts[0]]) > 1:
            columns = dict(zip(common, map(list, zip(*map(itemgetter(*common), dicts), strict=True)), strict=True))
    return {
        key: columns.get(key) or list(map(dict.get, dicts, repeat(key)))
        for key in keys
        if any(map(contains, dicts, repeat(key)))
    }
