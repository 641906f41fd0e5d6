"""The values that a reference column shows."""

import heapq

import pyarrow as pa
import pyarrow.compute as pc

from driftseal.contracts.names import ABSTAINED, FAILED, INVALID, MISSING, OTHER

MOST_LISTED = 1_000
_RESERVED = {None, ABSTAINED, FAILED, INVALID, MISSING, OTHER}


def seen_values(column: pa.ChunkedArray, most: int = MOST_LISTED) -> list[str]:
    """The commonest, if there are too many. The rest fall in __OTHER__."""
    values, counts = (part.to_pylist() for part in pc.value_counts(column).flatten())
    ranked = ((-count, value) for value, count in zip(values, counts, strict=True) if value not in _RESERVED)
    return sorted(value for _, value in heapq.nsmallest(most, ranked))
