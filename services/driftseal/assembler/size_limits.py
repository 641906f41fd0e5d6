"""Envelopes that fit in a record, yet hold more than any policy can ask for."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftseal.contracts import limits

SMALLEST_EXCESS_BYTES = 2 * limits.FEATURES  # a map's entry takes two bytes or more
_FLOAT32_BYTES = 4


def excesses(envelopes: pa.RecordBatch) -> dict[str, NDArray[np.bool_]]:
    """For each limit that some envelope is over, which of them are."""
    over = {
        "too_many_features": (_lengths(envelopes["numeric"]) > limits.FEATURES)
        | (_lengths(envelopes["categorical"]) > limits.FEATURES + limits.SEGMENTS),
        "too_many_positions": _lengths(envelopes["topk"].field("positions")) > limits.POSITIONS,
        "vector_too_long": (
            _lengths(envelopes["embedding"].field("vector")) > limits.VECTOR_LENGTH * _FLOAT32_BYTES
        )
        | (_lengths(envelopes["output"].field("probabilities")) > limits.VECTOR_LENGTH),
    }
    return {reason: which for reason, which in over.items() if which.any()}


def _lengths(cells: pa.Array) -> NDArray[np.int32]:
    """Lists, maps and bytes all keep their offsets in their second buffer."""
    offsets = np.frombuffer(cells.buffers()[1], np.int32, len(cells) + 1, cells.offset * 4)
    return offsets[1:] - offsets[:-1]
