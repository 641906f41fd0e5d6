"""The embedding column: one vector a row, as little-endian float32 bytes."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from driftseal.rows import layout
from driftseal.rows.values import as_lists, as_text, one_chunk


def embedding_columns(cells: Any) -> dict[str, pa.Array]:
    """A cell is a vector, or an `extractor` and its `vector`, as in an envelope."""
    kind = getattr(cells, "type", None)
    if not isinstance(kind, pa.StructType) or not {"extractor", "vector"} <= set(kind.names):
        return {layout.VECTOR: as_vectors(cells)}
    extractors = pc.struct_field(cells, "extractor")
    vectors = pc.struct_field(cells, "vector")
    return {layout.EXTRACTOR: as_text(extractors), layout.VECTOR: as_vectors(vectors)}


def embedding_cells(rows: pa.Table) -> pa.Array:
    """A window's vectors with their extractors, as `embedding_columns` reads them."""
    fields = [rows[layout.EXTRACTOR].combine_chunks(), rows[layout.VECTOR].combine_chunks()]
    return pa.StructArray.from_arrays(fields, ["extractor", "vector"])


def named_embedding_columns(name: str, cells: Any) -> dict[str, pa.Array]:
    """As `embedding_columns`, for the embedding of this name."""
    renamed = named_columns(name)
    return {renamed[column]: array for column, array in embedding_columns(cells).items()}


def response_embeddings(responses: Sequence[Any], names: Iterable[str]) -> dict[str, pa.Array]:
    """Each response maps names to vectors, or to a `vector` with its `extractor`."""
    columns = {}
    for name in names:
        cells = [each.get(name) if isinstance(each, Mapping) else None for each in responses]
        if all(cell is None for cell in cells):
            continue
        pairs = [cell if isinstance(cell, Mapping) else {"vector": cell} for cell in cells]
        columns[layout.named_vector(name)] = as_vectors([pair.get("vector") for pair in pairs])
        columns[layout.named_extractor(name)] = as_text([pair.get("extractor") for pair in pairs])
    return columns


def as_only_embedding(rows: pa.Table, name: str) -> pa.Table:
    """The rows, with the embedding of this name in place of the unnamed one."""
    columns = dict(zip(rows.column_names, rows.columns, strict=True))
    for unnamed, named in named_columns(name).items():
        columns.pop(unnamed, None)
        if named in columns:
            columns[unnamed] = columns[named]
    return layout.make_rows(columns, rows.num_rows)


def named_columns(name: str) -> dict[str, str]:
    """The columns of the embedding of this name, by those of the unnamed one."""
    return {
        layout.VECTOR: layout.named_vector(name),
        layout.EXTRACTOR: layout.named_extractor(name),
    }


def as_vectors(cells: Any) -> pa.Array:
    """From a 2-D array, or a column of lists or bytes. Those of a wrong length are kept too."""
    if getattr(cells, "type", None) in (pa.binary(), pa.large_binary()):
        return pa.chunked_array(cells).combine_chunks().cast(pa.large_binary())
    if isinstance(cells, np.ndarray) and cells.ndim == 2 and cells.dtype.kind in "fiu":
        values = cells
        offsets = np.arange(len(cells) + 1) * cells.shape[1]
        validity = None
    else:
        lists = as_lists(cells, pa.large_list(pa.float64()), invalid=[math.nan])
        values = lists.values.to_numpy(zero_copy_only=False)
        offsets = lists.offsets.to_numpy()
        validity = lists.is_valid().buffers()[1]
    with np.errstate(over="ignore"):
        data = np.ascontiguousarray(values, "<f4").reshape(-1)
    buffers = [validity, pa.py_buffer(offsets.astype(np.int64) * 4), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)


def dimensions_of(vectors: pa.ChunkedArray) -> NDArray[np.float64]:
    """Each row's dimensions: NaN without a vector, and a fraction for one that is cut short."""
    sizes: NDArray[np.float64] = pc.binary_length(vectors).to_numpy() / 4
    return sizes


def stack_vectors(
    vectors: pa.ChunkedArray, chosen: NDArray[np.bool_], dimensions: int
) -> NDArray[np.float32]:
    """A matrix of the chosen rows, which must all have these dimensions. It may be a view."""
    if not chosen.any():
        return np.empty((0, dimensions), np.float32)
    array = one_chunk(vectors if chosen.all() else vectors.filter(chosen))
    _, offsets, data = array.buffers()
    start = int(np.frombuffer(offsets, np.int64)[array.offset])
    return np.frombuffer(data, "<f4", len(array) * dimensions, start).reshape(-1, dimensions)


def with_extractor(vectors: Any, extractor: str) -> pa.Array:
    """An embedding column that says what made it, so that a policy can bind that."""
    cells = as_vectors(vectors)
    return pa.StructArray.from_arrays(
        [pa.repeat(extractor, len(cells)), cells], ["extractor", "vector"]
    )
