"""Envelopes that fit in a record, yet hold more than any policy can ask for."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftseal.contracts import limits
from driftseal.rows import layout
from driftseal.rows.batches.reading import EnvelopeBatch
from driftseal.rows.batches.unpacking import PROBABILITY_BYTES
from driftseal.rows.values import cell_lengths

# No smaller record can be over a limit, since a map's entry takes two bytes or more.
SMALLEST_EXCESS_BYTES = 2 * limits.FEATURES
_MOST_CATEGORICAL = limits.FEATURES + limits.SEGMENTS
_MOST_VECTOR_BYTES = 4 * limits.VECTOR_LENGTH  # of float32


def excesses(envelopes: pa.RecordBatch) -> dict[str, NDArray[np.bool_]]:
    """For each limit that some envelope is over, which of them are."""
    numeric = cell_lengths(envelopes["numeric"])
    categorical = cell_lengths(envelopes["categorical"])
    positions = cell_lengths(envelopes["topk"].field("positions"))
    embedding_bytes = _longest_vector_bytes(envelopes)
    classes = cell_lengths(envelopes["output"].field("probabilities"))
    over = {
        "too_many_features": (numeric > limits.FEATURES) | (categorical > _MOST_CATEGORICAL),
        "too_many_positions": positions > limits.POSITIONS,
        "vector_too_long": (embedding_bytes > _MOST_VECTOR_BYTES)
        | (classes > limits.VECTOR_LENGTH),
    }
    return {reason: which for reason, which in over.items() if which.any()}


def batch_excesses(batch: EnvelopeBatch) -> dict[str, NDArray[np.bool_]]:
    """As `excesses`, for the rows of a batch record."""
    over = {}
    has_too_many = _has_more(batch.columns.numbers, layout.numeric(""), limits.FEATURES)
    if has_too_many or _has_more(batch.columns.texts, layout.categorical(""), _MOST_CATEGORICAL):
        over["too_many_features"] = np.ones(len(batch), np.bool_)
    if batch.columns.arrays:
        most_bytes = [[_most_bytes(name)] for name in batch.columns.arrays]
        sizes = cell_lengths(batch.arrays).reshape(-1, len(batch))
        over["vector_too_long"] = np.asarray((sizes > most_bytes).any(axis=0))
    return over


def _has_more(columns: tuple[str, ...], prefix: str, most: int) -> bool:
    return len(columns) > most and sum(name.startswith(prefix) for name in columns) > most


def _most_bytes(column: str) -> int:
    if column == layout.PROBABILITIES:
        return PROBABILITY_BYTES * limits.VECTOR_LENGTH
    return _MOST_VECTOR_BYTES


def _longest_vector_bytes(envelopes: pa.RecordBatch) -> NDArray[np.int32]:
    longest = cell_lengths(envelopes["embedding"].field("vector"))
    named = envelopes["embeddings"]
    if named.null_count < len(named):
        owners = named.value_parent_indices().to_numpy()
        np.maximum.at(longest, owners, cell_lengths(named.flatten().field("vector")))
    return longest
