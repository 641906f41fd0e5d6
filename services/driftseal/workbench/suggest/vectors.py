"""What the embedding and ood sections share."""

from decimal import ROUND_DOWN, Context
from typing import Any

import numpy as np
import pyarrow.compute as pc

from driftseal.contracts.errors import BadInput
from driftseal.rows import layout
from driftseal.rows.vectors import dimensions_of
from driftseal.workbench.suggest.draft import Draft


def suggest_binding(draft: Draft) -> dict[str, Any]:
    sizes = dimensions_of(draft.rows[layout.VECTOR])
    sizes, counts = np.unique(sizes[(sizes >= 2) & (sizes % 1 == 0)], return_counts=True)
    if not len(sizes):
        raise BadInput("the embedding column holds no vectors: each cell must be a list of at least two numbers")
    named = layout.EXTRACTOR in draft.rows.schema.names
    extractors = sorted(filter(None, pc.unique(draft.rows[layout.EXTRACTOR]).to_pylist())) if named else []
    if len(extractors) > 1:
        raise BadInput(f"the reference mixes the extractors {extractors[0]!r} and {extractors[1]!r}")
    return {
        "dimensions": int(sizes[counts.argmax()]),
        "extractor": extractors[0] if extractors else None,
        "minimum_reference_rows": 50,
        "minimum_live_rows": 20,
        "minimum_usable_share": 0.75,
        "calibration_windows": 12,
    }


def divide(alpha: float, weights: dict[str, float]) -> dict[str, float]:
    """Each share is cut to three digits, downwards."""
    shares = {name: alpha * weight / sum(weights.values()) for name, weight in weights.items()}
    return {name: float(Context(3, ROUND_DOWN).create_decimal(f"{share:.12g}")) for name, share in shares.items()}
