"""Decoded envelopes become a window's rows, in two steps that keep the work per monitor small.

`pack` takes the envelopes of many monitors at once, and keeps what each one's layout declares.
Packed rows look the same under any layout: a row's features are a list of values, each with its
name's place in the layout. `unpack` gives one window's features their own columns.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from driftseal.contracts.names import ABSTAINED, FAILED, INVALID
from driftseal.rows import layout
from driftseal.rows.layout import Layout
from driftseal.rows.topk import sanitize_topk
from driftseal.rows.values import as_numbers, bounded

_NamedColumns = Iterator[tuple[str, pa.Array]]
Positions = NDArray[np.intp]

_NUMERIC = "numeric"
_CATEGORICAL = "categorical"
# The positions of cells without a value. As indices, they reach two values appended to the rest.
_ABSENT = -1
_FLAGGED = -2
_KEYS_AT_ONCE = 700_000  # bounds the memory taken when no two are alike
_INVALID_THEN_MISSING = pa.array([INVALID, None])
_UNANSWERED_OUTCOMES = pa.array(["ABSTENTION", "ERROR"])
_UNANSWERED_LABELS = pa.array([ABSTAINED, FAILED])


def pack(envelopes: pa.RecordBatch, picks: Sequence[tuple[Layout, Positions]]) -> pa.Table:
    """The picked envelopes, one pick after another. Whatever else their writers sent is dropped."""
    return pa.table(dict(_Packer(envelopes, picks).columns()))


class _Packer:
    def __init__(
        self, envelopes: pa.RecordBatch, picks: Sequence[tuple[Layout, Positions]]
    ) -> None:
        layout_numbers: dict[Layout, int] = {}
        layout_of_pick = [layout_numbers.setdefault(keep, len(layout_numbers)) for keep, _ in picks]
        pick_sizes = [len(positions) for _, positions in picks]
        self._envelopes = envelopes
        self._layouts = list(layout_numbers)
        self._order = np.concatenate([positions for _, positions in picks])
        self._layout_of = np.zeros(len(envelopes), np.int64)
        self._layout_of[self._order] = np.repeat(layout_of_pick, pick_sizes)
        self._unmoved = np.array_equal(self._order, np.arange(len(envelopes)))

    def columns(self) -> _NamedColumns:
        yield layout.ID, self._picked(self._envelopes["id"])
        yield layout.EVENT_TIME, self._picked(self._envelopes["event_time"]).view(layout.TIMESTAMP)
        for name in (*layout.TEXT_FIELDS, layout.PRODUCER):
            texts = self._envelopes[name]
            if _has_values(texts):
                yield name, bounded(self._picked(texts))
        yield from self._features(_NUMERIC, [keep.numeric for keep in self._layouts])
        yield from self._features(_CATEGORICAL, [keep.categorical for keep in self._layouts])

        output = self._field("output", [keep.output for keep in self._layouts])
        if output:
            yield from _output(output)
        topk = self._field("topk", [keep.topk for keep in self._layouts])
        if topk:
            yield layout.TOPK, sanitize_topk(topk)
        embedding = self._field("embedding", [keep.embedding for keep in self._layouts])
        if embedding:
            extractor, vector = embedding.flatten()
            yield layout.EXTRACTOR, bounded(extractor)
            yield layout.VECTOR, vector.cast(pa.large_binary())
        for name in dict.fromkeys(name for keep in self._layouts for name in keep.embeddings):
            yield from self._named_embedding(name)

    def _named_embedding(self, name: str) -> _NamedColumns:
        """Null in the rows whose layout does not declare it. Of two in a row, the first is kept."""
        offsets, items = _items(self._envelopes["embeddings"])
        owners = np.repeat(np.arange(len(self._envelopes)), np.diff(offsets))
        is_declared = np.array([name in keep.embeddings for keep in self._layouts])
        has_name = pc.equal(items.field("name"), name).to_numpy(zero_copy_only=False)
        matches = np.flatnonzero(has_name & is_declared[self._layout_of[owners]])
        places = pc.index_in(self._order, pa.array(owners[matches]))
        if _has_values(places):
            _, extractor, vector = items.take(pa.array(matches).take(places)).flatten()
            yield layout.named_extractor(name), bounded(extractor)
            yield layout.named_vector(name), vector.cast(pa.large_binary())

    def _picked(self, column: pa.Array) -> pa.Array:
        """Always a copy: while any of the decoder's buffers is held, none of them is freed."""
        return pa.concat_arrays([column]) if self._unmoved else column.take(self._order)

    def _field(self, field: str, wanted: list[bool]) -> pa.Array | None:
        """Null in the rows whose layout does not want the field."""
        column = self._envelopes[field]
        if not (any(wanted) and _has_values(column)):
            return None
        if all(wanted):
            return self._picked(column)
        is_wanted = np.array(wanted)[self._layout_of[self._order]]
        return column.take(pa.array(self._order, mask=~is_wanted))

    def _features(self, kind: str, names: list[tuple[str, ...]]) -> _NamedColumns:
        offsets, entries = _items(self._envelopes[kind])
        if len(entries):
            keys, values = entries.flatten()
            if kind == _CATEGORICAL:
                values = bounded(values)
            yield kind, self._declared(names, offsets, keys, value=values)
        offsets, flagged = _items(self._envelopes["invalid"])
        if len(flagged):
            yield _flags(kind), self._declared(names, offsets, flagged)

    def _declared(
        self,
        names: list[tuple[str, ...]],
        offsets: NDArray[np.int32],
        keys: pa.Array,
        **fields: pa.Array,
    ) -> pa.Array:
        """For each row, the items whose key its layout declares, with that key's place in it."""
        owners = np.repeat(self._layout_of, np.diff(offsets))
        lookups = list(map(_places, names))
        pieces = []
        for start in range(0, len(keys), _KEYS_AT_ONCE):
            span = slice(start, start + _KEYS_AT_ONCE)
            pieces.append(_look_up(keys[span], owners[span], lookups))
        places = pa.concat_arrays(pieces)
        items = pa.StructArray.from_arrays([places, *fields.values()], ["place", *fields])
        if places.null_count:
            is_declared = places.is_valid()
            declared_before = np.append(0, is_declared.to_numpy(zero_copy_only=False).cumsum())
            offsets = declared_before[offsets]
            items = items.filter(is_declared)
        return self._picked(pa.ListArray.from_arrays(offsets, items))


def _look_up(keys: pa.Array, owners: NDArray[np.int64], lookups: list[dict[str, int]]) -> pa.Array:
    """Each key's place in its owner's layout, or null. Python sees each distinct pair only once."""
    encoded = keys.dictionary_encode()
    names = encoded.dictionary.to_pylist()
    # A pair of an owner and a name is the number owner * len(names) + name.
    distinct_pairs = np.arange(len(names))
    if len(lookups) > 1:
        encoded = pa.array(owners * len(names) + encoded.indices.to_numpy()).dictionary_encode()
        distinct_pairs = encoded.dictionary.to_numpy()
    places = []
    for pair in distinct_pairs.tolist():
        owner, name = divmod(pair, len(names))
        places.append(lookups[owner].get(names[name]))
    return pa.array(places, pa.int16()).take(encoded.indices)


def _output(output: pa.Array) -> _NamedColumns:
    outcome, label, score, probabilities = output.flatten()
    unanswered = pc.index_in(outcome, _UNANSWERED_OUTCOMES)
    if _has_values(unanswered):
        label = pc.coalesce(_UNANSWERED_LABELS.take(unanswered), label)
    if _has_values(label):
        yield layout.LABEL, bounded(label)
    if _has_values(score):
        yield layout.SCORE, score
    _, numbers = _items(probabilities)
    if len(numbers):
        is_given = pc.greater(pc.list_value_length(probabilities), 0)
        given = pc.if_else(is_given, probabilities, None)
        yield layout.PROBABILITIES, given.cast(pa.list_(pa.float64()))


def unpack(packed: pa.Table, keep: Layout) -> pa.Table:
    """A window's rows, from rows packed under this layout. A column that none has is left out."""
    whole = packed.combine_chunks()
    others = {name: column.chunk(0) for name, column in zip(whole.column_names, whole, strict=True)}
    columns = {name: others.pop(name) for name in (layout.ID, layout.EVENT_TIME)}
    count = packed.num_rows

    values, positions = _pop_features(others, _NUMERIC, len(keep.numeric), count, pa.float64())
    numbers = np.concatenate([values.to_numpy(zero_copy_only=False), [np.inf, np.nan]])
    cells = as_numbers(numbers.take(positions).ravel())
    columns.update(_split(cells, map(layout.numeric, keep.numeric), positions))

    width = len(keep.categorical)
    values, positions = _pop_features(others, _CATEGORICAL, width, count, pa.string())
    # Arrow takes no negative indices, so here the two values go in front.
    cells = pa.concat_arrays([_INVALID_THEN_MISSING, values]).take(positions.ravel() - _FLAGGED)
    columns.update(_split(cells, map(layout.categorical, keep.categorical), positions))

    for name, column in others.items():
        if _has_values(column):
            columns[name] = as_numbers(column) if name == layout.SCORE else column
    return pa.table(columns)


def _pop_features(
    columns: dict[str, pa.Array], kind: str, width: int, count: int, value_type: pa.DataType
) -> tuple[pa.Array, Positions]:
    """Removes one kind of features from `columns`.

    Returns their values, and for each feature and row the position of its value among them.
    """
    values = pa.nulls(0, value_type)
    positions = np.full(width * count, _ABSENT)
    if kind in columns:
        cells, items = _cells_of_items(columns.pop(kind), count)
        values = items.field(1)
        positions[cells] = np.arange(len(items))
    if _flags(kind) in columns:
        cells, _ = _cells_of_items(columns.pop(_flags(kind)), count)
        if kind == _CATEGORICAL:  # a name sent as both kinds may be invalid as a number only
            has_value = np.append(values.is_valid().to_numpy(zero_copy_only=False), [False, False])
            cells = cells[~has_value[positions[cells]]]
        positions[cells] = _FLAGGED
    return values, positions.reshape(width, count)


def _cells_of_items(lists: pa.Array, count: int) -> tuple[Positions, pa.Array]:
    """Each item's cell, numbered place * count + row; and the items."""
    offsets, items = _items(lists)
    cells = np.repeat(np.arange(count), offsets[1:] - offsets[:-1])
    cells += items.field(0).to_numpy() * np.intp(count)
    return cells, items


def _split(cells: pa.Array, names: Iterator[str], positions: Positions) -> _NamedColumns:
    """Each feature's run of the cells, unless no row has the feature."""
    count = positions.shape[1]
    is_present = (positions != _ABSENT).any(axis=1).tolist()
    for at, name in enumerate(names):
        if is_present[at]:
            yield name, cells.slice(at * count, count)


def _flags(kind: str) -> str:
    """The packed column of the features whose values the producer found invalid."""
    return f"invalid {kind}"


def _has_values(array: pa.Array) -> bool:
    return bool(array.null_count < len(array))


def _items(lists: pa.Array) -> tuple[NDArray[np.int32], pa.Array]:
    """The offsets and items of a list or map array, which may be a slice of a larger one."""
    offsets = lists.offsets.to_numpy()
    return offsets - offsets[0], lists.values.slice(offsets[0], offsets[-1] - offsets[0])


@lru_cache(maxsize=10_000)
def _places(names: tuple[str, ...]) -> dict[str, int]:
    return {name: at for at, name in enumerate(names)}
