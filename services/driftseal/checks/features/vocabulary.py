"""The values that a reference column shows."""

import heapq
import re
from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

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
    if "NA" in counts and 2 * sum(bool(_PLACE_CODE.fullmatch(v)) for v in listed) > len(listed):
        listed.append("NA")  # North America, or Namibia
    return sorted(heapq.nsmallest(most, listed, key=lambda value: (-counts[value], value)))
