"""Envelopes that fit in a record, yet hold more than any policy can ask for."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftseal.contracts import limits

# No smaller record can be over a limit, since a map's entry takes two bytes or more.
SMALLEST_EXCESS_BYTES = 2 * limits.FEATURES
_MOST_CATEGORICAL = limits.FEATURES + limits.SEGMENTS
_MOST_VECTOR_BYTES = 4 * limits.VECTOR_LENGTH  # of float32


def excesses(envelopes: pa.RecordBatch) -> dict[str, NDArray[np.bool_]]:
    """For each limit that some envelope is over, which of them are."""
    numeric = _lengths(envelopes["numeric"])
    categorical = _lengths(envelopes["categorical"])
    positions = _lengths(envelopes["topk"].field("positions"))
    embedding_bytes = _longest_vector_bytes(envelopes)
    classes = _lengths(envelopes["output"].field("probabilities"))
    over = {
        "too_many_features": (numeric > limits.FEATURES) | (categorical > _MOST_CATEGORICAL),
        "too_many_positions": positions > limits.POSITIONS,
        "vector_too_long": (embedding_bytes > _MOST_VECTOR_BYTES)
        | (classes > limits.VECTOR_LENGTH),
    }
    return {reason: which for reason, which in over.items() if which.any()}


def _longest_vector_bytes(envelopes: pa.RecordBatch) -> NDArray[np.int32]:
    longest = _lengths(envelopes["embedding"].field("vector"))
    named = envelopes["embeddings"]
    if named.null_count < len(named):
        owners = named.value_parent_indices().to_numpy()
        np.maximum.at(longest, owners, _lengths(named.flatten().field("vector")))
    return longest


def _lengths(cells: pa.Array) -> NDArray[np.int32]:
    """Lists, maps and bytes all keep their offsets in their second buffer."""
    offsets = np.frombuffer(cells.buffers()[1], np.int32, len(cells) + 1, cells.offset * 4)
    return offsets[1:] - offsets[:-1]
