"""The names by which results list rows: their own ids, or else ones made from their vectors."""

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from driftseal.detectors.samples import Indices, fingerprints
from driftseal.rows import layout

_CONTENT_ID = "vector:"
_IDS_IN_A_SENTENCE = 3


def row_ids(rows: pa.Table, positions: Indices, keys: NDArray[np.uint64]) -> list[str]:
    """`keys` are the fingerprints of the rows at these positions."""
    ids = texts_at(rows, layout.ID, positions)
    return [given or derived for given, derived in zip(ids, _content_ids(keys), strict=True)]


def vector_ids(vectors: ArrayLike) -> list[str]:
    """The ids that results give these rows of a 2-D array, which has no ids of its own."""
    return _content_ids(fingerprints(np.asarray(vectors, np.float32)))


def given_ids(ids: list[str]) -> list[str]:
    """Those that came with their rows."""
    return [row_id for row_id in ids if not row_id.startswith(_CONTENT_ID)]


def ids_in_words(opening: str, ids: list[str]) -> str:
    """A further sentence, unless the rows have no ids that a person could look up."""
    shown = given_ids(ids)[:_IDS_IN_A_SENTENCE]
    return f" {opening}: {', '.join(shown)}." if shown else ""


def texts_at(rows: pa.Table, column: str, positions: Indices) -> list[str | None]:
    if column not in rows.schema.names:
        return [None] * len(positions)
    texts: list[str | None] = rows[column].take(positions).to_pylist()
    return texts


def _content_ids(keys: NDArray[np.uint64]) -> list[str]:
    return [f"{_CONTENT_ID}{key:016x}" for key in keys.tolist()]
