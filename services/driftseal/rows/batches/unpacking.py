"""Rows of batch records become a window's rows, just as they would from single envelopes."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftseal.rows import layout
from driftseal.rows.batches.reading import ColumnNames, EnvelopeBatch
from driftseal.rows.layout import Layout
from driftseal.rows.packing import Positions
from driftseal.rows.values import bounded, cell_lengths, wrap_numbers

PROBABILITY_BYTES = 8


class BatchRows(NamedTuple):
    """Some of a batch's rows."""

    batch: EnvelopeBatch
    which: slice | Positions
    rows: int

    @classmethod
    def at(cls, batch: EnvelopeBatch, positions: Positions) -> "BatchRows":
        """`positions` ascend. Most are consecutive, and then need no copy."""
        span = slice(int(positions[0]), int(positions[-1]) + 1)
        is_whole_span = span.stop - span.start == len(positions)
        return cls(batch, span if is_whole_span else positions, len(positions))

    def of(self, column: pa.Array) -> pa.Array:
        return column[self.which] if isinstance(self.which, slice) else column.take(self.which)


def unpack_batches(parts: Sequence[BatchRows], keep: Layout) -> pa.Table:
    """What the layout declares of these rows. Their batches must have the same columns."""
    wanted = _declared_columns(keep)
    times = np.concatenate([part.batch.times[part.which] for part in parts])
    found = {
        layout.ID: pa.concat_arrays([part.of(part.batch.ids) for part in parts]),
        layout.EVENT_TIME: pa.array(times, layout.TIMESTAMP),
        layout.PRODUCER: _producers(parts),
    }
    found |= _numbers(parts, wanted.numbers)
    found |= _texts(parts, wanted.texts)
    found |= _arrays(parts, wanted.arrays)
    for vector, extractor in _embedding_columns(keep):
        extractors = found.pop(extractor, None)
        if vector in found:
            found[extractor] = _extractors(found[vector], extractors)
    names = [layout.ID, layout.EVENT_TIME, *(name for kind in wanted for name in kind)]
    columns = {name: found[name] for name in (*names, layout.PRODUCER) if name in found}
    return pa.table({name: cells for name, cells in columns.items() if _is_supplied(name, cells)})


@lru_cache(maxsize=10_000)
def _declared_columns(keep: Layout) -> ColumnNames:
    numbers = [*map(layout.numeric, keep.numeric)]
    texts = [*map(layout.categorical, keep.categorical), *layout.TEXT_FIELDS]
    arrays = []
    if keep.output:
        numbers.append(layout.SCORE)
        texts.append(layout.LABEL)
        arrays.append(layout.PROBABILITIES)
    for vector, extractor in _embedding_columns(keep):
        arrays.append(vector)
        texts.append(extractor)
    return ColumnNames(tuple(numbers), tuple(texts), tuple(arrays))


def _embedding_columns(keep: Layout) -> Iterator[tuple[str, str]]:
    """Each embedding's column of vectors, and that of their extractors."""
    if keep.embedding:
        yield layout.VECTOR, layout.EXTRACTOR
    for name in keep.embeddings:
        yield layout.named_vector(name), layout.named_extractor(name)


def _places(sent: Sequence[str], wanted: Sequence[str]) -> dict[str, int]:
    """Of the columns that were sent, the wanted ones."""
    is_wanted = set(wanted).__contains__
    return {name: place for place, name in enumerate(sent) if is_wanted(name)}


def _numbers(parts: Sequence[BatchRows], wanted: Sequence[str]) -> dict[str, pa.Array]:
    places = _places(parts[0].batch.columns.numbers, wanted)
    matrix = np.concatenate([part.batch.numbers[:, part.which] for part in parts], axis=1)
    if len(places) < len(matrix):
        matrix = matrix[list(places.values())]
    return _split(wrap_numbers(matrix.ravel()), list(places))


def _texts(parts: Sequence[BatchRows], wanted: Sequence[str]) -> dict[str, pa.Array]:
    places = _places(parts[0].batch.columns.texts, wanted)
    firsts: dict[EnvelopeBatch, int] = {}  # where each one's dictionary begins among them all
    entries = 0
    for part in parts:
        if part.batch not in firsts:
            firsts[part.batch] = entries
            entries += len(part.batch.dictionary)
    dictionary = pa.concat_arrays([batch.dictionary for batch in firsts])
    shifted = [part.batch.codes[:, part.which] + firsts[part.batch] for part in parts]
    codes = np.concatenate(shifted, axis=1)[list(places.values())]
    return _split(dictionary.take(codes.ravel()), list(places))


def _split(cells: pa.Array, names: list[str]) -> dict[str, pa.Array]:
    count = len(cells) // max(1, len(names))
    return {name: cells.slice(at * count, count) for at, name in enumerate(names)}


def _arrays(parts: Sequence[BatchRows], wanted: Sequence[str]) -> dict[str, pa.Array]:
    columns = {}
    for name, place in _places(parts[0].batch.columns.arrays, wanted).items():
        cells = pa.concat_arrays([part.of(part.batch.array_column(place)) for part in parts])
        is_probabilities = name == layout.PROBABILITIES
        columns[name] = _probabilities(cells) if is_probabilities else cells.cast(pa.large_binary())
    return columns


def _probabilities(cells: pa.Array) -> pa.Array:
    """Each cell must be whole numbers. An empty one is missing."""
    counts = cell_lengths(cells) // PROBABILITY_BYTES
    offsets = np.append(0, counts.cumsum()).astype(np.int32)
    numbers = np.frombuffer(cells.buffers()[2], "<f8", offsets[-1])
    return pa.ListArray.from_arrays(offsets, numbers, mask=pa.array(counts == 0))


def _extractors(vectors: pa.Array, given: pa.Array | None) -> pa.Array:
    """A row has one exactly when it has a vector."""
    return pc.if_else(vectors.is_valid(), "" if given is None else given.fill_null(""), None)


def _producers(parts: Sequence[BatchRows]) -> pa.Array:
    producers = bounded(pa.array([part.batch.producer_id for part in parts], pa.string()))
    rows = [part.rows for part in parts]
    return pa.concat_arrays(list(map(pa.repeat, producers, rows)))


def _is_supplied(name: str, cells: pa.Array) -> bool:
    """A feature that was sent is present, even if every value of it is missing."""
    return cells.null_count < len(cells) or name.startswith(layout.categorical(""))
