"""The values that a reference column shows."""

import pyarrow as pa
import pyarrow.compute as pc

from driftseal.contracts.names import ABSTAINED, FAILED, INVALID, MISSING, OTHER

_RESERVED = {None, ABSTAINED, FAILED, INVALID, MISSING, OTHER}


def seen_values(column: pa.ChunkedArray) -> list[str]:
    return sorted(set(pc.unique(column).to_pylist()) - _RESERVED)
