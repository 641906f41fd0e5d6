"""The values that a reference column shows."""

import heapq
import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from driftseal.contracts.names import ABSTAINED, FAILED, INVALID, MISSING, OTHER
from driftseal.rows.vocabulary import means_missing, usual_spelling

MOST_LISTED = 1_000
_RESERVED = {None, ABSTAINED, FAILED, INVALID, MISSING, OTHER}
_PLACE_CODE = re.compile(r"[A-Z]{2}|APAC|EMEA|LATAM")


def seen_values(column: pa.Array | pa.ChunkedArray, most: int = MOST_LISTED) -> list[str]:
    """The commonest, if there are too many. Words for no value are left to count as missing."""
    counts: Counter[str] = Counter()
    values, uses = pc.value_counts(column).flatten()
    for value, count in zip(values.to_pylist(), uses.to_pylist(), strict=True):
        if value not in _RESERVED:
            counts[usual_spelling(value)] += count
    listed = [value for value in counts if not means_missing(value)]
    places = [value for value in listed if _PLACE_CODE.fullmatch(value)]
    if "NA" in counts and 2 * len(places) > len(listed):
        listed.append("NA")  # North America, or Namibia
    commonest = heapq.nsmallest(most, listed, key=lambda value: (-counts[value], value))
    return sorted(commonest)


def barely_listed(listed: NDArray[np.int64], commonest_unlisted: int) -> NDArray[np.bool_]:
    """Which listed values one row fewer might have kept off the list. Both arguments count rows.

    Where the list holds every value, those are the values seen once (Good 1953). Where it was
    cut, they are the values that only just made it.
    """
    is_seen = listed > 0
    cut = listed.min(where=is_seen, initial=commonest_unlisted)
    is_barely_listed: NDArray[np.bool_] = is_seen & (listed <= cut + 1)
    return is_barely_listed
