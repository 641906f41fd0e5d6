"""The top-k column: returned log probabilities, and what produced them."""

import math
from typing import Any

import pyarrow as pa

from driftseal.rows.values import as_lists

POSITIONS = pa.list_(pa.list_(pa.float64()))
TOPK_TYPE = pa.struct(
    {
        "binding": pa.map_(pa.string(), pa.string()),
        "positions": POSITIONS,
        "unusable": pa.map_(pa.string(), pa.int64()),
    }
)


def as_topk(cells: Any) -> pa.Array:
    """From a table's column, where a cell is a list of positions; or from a column that is already whole."""
    if getattr(cells, "type", None) == TOPK_TYPE:
        return pa.chunked_array(cells).combine_chunks()
    positions = as_lists(cells, POSITIONS, invalid=[[math.nan]])
    binding, unusable = (pa.repeat(pa.scalar([], TOPK_TYPE[key].type), len(positions)) for key in (0, 2))
    return pa.StructArray.from_arrays([binding, positions, unusable], fields=list(TOPK_TYPE), mask=positions.is_null())


def sanitize_topk(received: pa.Array) -> pa.Array:
    """What is kept of the envelopes' top-k field."""
    return received.cast(TOPK_TYPE)
