"""Decoded envelopes become a window's rows in two steps, so that little work is done once for each monitor.

`pack` takes the envelopes of many monitors at once, and keeps what each one's layout declares. Packed rows look the
same under any layout: a row's features are a list of values, each with its name's place in the layout.
`unpack` gives one window's features their own columns.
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

Columns = Iterator[tuple[str, pa.Array]]
Positions = NDArray[np.intp]

_NUMERIC, _CATEGORICAL = "numeric", "categorical"
_ABSENT, _FLAGGED = -1, -2
_KEYS_AT_ONCE = 700_000  # bounds the memory taken when no two are alike
_INVALID_THEN_MISSING = pa.array([INVALID, None])
_UNANSWERED_OUTCOMES, _UNANSWERED_LABELS = (
    pa.array(["ABSTENTION", "ERROR"]),
    pa.array([ABSTAINED, FAILED]),
)


def pack(envelopes: pa.RecordBatch, picks: Sequence[tuple[Layout, Positions]]) -> pa.Table:
    """The picked envelopes, one pick after another. Whatever else their writers sent is dropped."""
    return pa.table(dict(_Packer(envelopes, picks).columns()))


class _Packer:
    def __init__(
        self, envelopes: pa.RecordBatch, picks: Sequence[tuple[Layout, Positions]]
    ) -> None:
        numbers: dict[Layout, int] = {}
        of_pick = [numbers.setdefault(keep, len(numbers)) for keep, _ in picks]
        self._envelopes, self._layouts = envelopes, list(numbers)
        self._order = np.concatenate([positions for _, positions in picks])
        self._layout_of = np.zeros(len(envelopes), np.int64)
        self._layout_of[self._order] = np.repeat(
            of_pick, [len(positions) for _, positions in picks]
        )
        self._unmoved = np.array_equal(self._order, np.arange(len(envelopes)))

    def columns(self) -> Columns:
        yield layout.ID, self._picked(self._envelopes["id"])
        yield layout.EVENT_TIME, self._picked(self._envelopes["event_time"]).view(layout.TIMESTAMP)
        for name in (layout.MODEL_REVISION, layout.TRACE_ID):
            if _has_values(texts := self._envelopes[name]):
                yield name, bounded(self._picked(texts))
        yield from self._features(_NUMERIC, [keep.numeric for keep in self._layouts])
        yield from self._features(_CATEGORICAL, [keep.categorical for keep in self._layouts])
        if output := self._kept("output", [keep.output for keep in self._layouts]):
            yield from _output(output)
        if topk := self._kept("topk", [keep.topk for keep in self._layouts]):
            yield layout.TOPK, sanitize_topk(topk)
        if embedding := self._kept("embedding", [keep.embedding for keep in self._layouts]):
            extractor, vector = embedding.flatten()
            yield layout.EXTRACTOR, bounded(extractor)
            yield layout.VECTOR, vector.cast(pa.large_binary())

    def _picked(self, column: pa.Array) -> pa.Array:
        """Always a copy: while any of the decoder's buffers is held, none of them is freed."""
        return pa.concat_arrays([column]) if self._unmoved else column.take(self._order)

    def _kept(self, field: str, wanted: list[bool]) -> pa.Array | None:
        """Null in the rows whose layout does not want the field."""
        column = self._envelopes[field]
        if not (any(wanted) and _has_values(column)):
            return None
        if all(wanted):
            return self._picked(column)
        return column.take(
            pa.array(self._order, mask=~np.array(wanted)[self._layout_of[self._order]])
        )

    def _features(self, kind: str, names: list[tuple[str, ...]]) -> Columns:
        offsets, entries = _items(self._envelopes[kind])
        if len(entries):
            keys, values = entries.flatten()
            yield (
                kind,
                self._declared(
                    names, offsets, keys, value=bounded(values) if kind == _CATEGORICAL else values
                ),
            )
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
        owners, lookups = np.repeat(self._layout_of, np.diff(offsets)), list(map(_places, names))
        spans = (
            slice(start, start + _KEYS_AT_ONCE) for start in range(0, len(keys), _KEYS_AT_ONCE)
        )
        places = pa.concat_arrays([_look_up(keys[span], owners[span], lookups) for span in spans])
        items = pa.StructArray.from_arrays([places, *fields.values()], ["place", *fields])
        if places.null_count:
            kept = places.is_valid()
            offsets, items = (
                np.append(0, kept.to_numpy(zero_copy_only=False).cumsum())[offsets],
                items.filter(kept),
            )
        return self._picked(pa.ListArray.from_arrays(offsets, items))


def _look_up(keys: pa.Array, owners: NDArray[np.int64], lookups: list[dict[str, int]]) -> pa.Array:
    """Each key's place in its owner's layout, or null. Python sees each pair of the two only once."""
    pairs = spelled = keys.dictionary_encode()
    distinct, words = np.arange(len(spelled.dictionary)), spelled.dictionary.to_pylist()
    if len(lookups) > 1:
        pairs = pa.array(owners * len(words) + spelled.indices.to_numpy()).dictionary_encode()
        distinct = pairs.dictionary.to_numpy()
    found = [
        lookups[pair // len(words)].get(words[pair % len(words)]) for pair in distinct.tolist()
    ]
    return pa.array(found, pa.int16()).take(pairs.indices)


def _output(output: pa.Array) -> Columns:
    outcome, label, score, probabilities = output.flatten()
    if _has_values(unanswered := pc.index_in(outcome, _UNANSWERED_OUTCOMES)):
        label = pc.coalesce(_UNANSWERED_LABELS.take(unanswered), label)
    if _has_values(label):
        yield layout.LABEL, bounded(label)
    if _has_values(score):
        yield layout.SCORE, score
    if len(_items(probabilities)[1]):
        given = pc.greater(pc.list_value_length(probabilities), 0)
        yield (
            layout.PROBABILITIES,
            pc.if_else(given, probabilities, None).cast(pa.list_(pa.float64())),
        )


def unpack(packed: pa.Table, keep: Layout) -> pa.Table:
    """Rows that were packed under this layout. A column that none of them has is left out."""
    others = {
        name: column.chunk(0)
        for name, column in zip(packed.column_names, packed.combine_chunks(), strict=True)
    }
    columns = {name: others.pop(name) for name in (layout.ID, layout.EVENT_TIME)}
    count = packed.num_rows

    values, positions = _cells(others, _NUMERIC, len(keep.numeric), count, pa.float64())
    matrix = np.concatenate([values.to_numpy(zero_copy_only=False), [np.inf, np.nan]]).take(
        positions
    )
    columns.update(_split(as_numbers(matrix.ravel()), map(layout.numeric, keep.numeric), positions))

    values, positions = _cells(others, _CATEGORICAL, len(keep.categorical), count, pa.string())
    texts = pa.concat_arrays([_INVALID_THEN_MISSING, values]).take(positions.ravel() - _FLAGGED)
    columns.update(_split(texts, map(layout.categorical, keep.categorical), positions))

    for name, column in others.items():
        if _has_values(column):
            columns[name] = as_numbers(column) if name == layout.SCORE else column
    return pa.table(columns)


def _cells(
    columns: dict[str, pa.Array], kind: str, width: int, count: int, value_type: pa.DataType
) -> tuple[pa.Array, Positions]:
    """Takes one kind of features out of `columns`: their values, and for each name and row the position of its own."""
    values, positions = pa.nulls(0, value_type), np.full((width, count), _ABSENT)
    for name in (kind, _flags(kind)):
        if name in columns:
            offsets, items = _items(columns.pop(name))
            cells = np.repeat(np.arange(count), offsets[1:] - offsets[:-1])
            cells += items.field(0).to_numpy() * np.intp(count)
            if name == kind:
                values = items.field(1)
                positions.ravel()[cells] = np.arange(len(items))
                continue
            if kind == "categorical":  # a name sent as both kinds may be invalid as a number only
                has_value = np.append(
                    values.is_valid().to_numpy(zero_copy_only=False), [False, False]
                )
                cells = cells[~has_value[positions.ravel()[cells]]]
            positions.ravel()[cells] = _FLAGGED
    return values, positions


def _split(cells: pa.Array, columns: Iterator[str], positions: Positions) -> Columns:
    count, present = positions.shape[1], (positions != _ABSENT).any(axis=1).tolist()
    return (
        (column, cells.slice(at * count, count)) for at, column in enumerate(columns) if present[at]
    )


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
