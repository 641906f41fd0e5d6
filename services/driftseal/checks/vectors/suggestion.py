"""What the embedding and ood sections share."""

from typing import Any

import numpy as np
import pyarrow.compute as pc

from driftseal.checks.draft import Draft, share_of
from driftseal.contracts.errors import BadInput
from driftseal.rows import layout
from driftseal.rows.vectors import dimensions_of


def suggest_binding(draft: Draft, check: str) -> dict[str, Any]:
    sizes = dimensions_of(draft.rows[layout.VECTOR])
    sizes, counts = np.unique(sizes[(sizes >= 2) & (sizes % 1 == 0)], return_counts=True)
    if not len(sizes):
        raise BadInput(
            "the embedding column holds no vectors: each cell must be a list of at least two numbers"
        )
    named = layout.EXTRACTOR in draft.rows.schema.names
    extractors = (
        sorted(filter(None, pc.unique(draft.rows[layout.EXTRACTOR]).to_pylist())) if named else []
    )
    if len(extractors) > 1:
        raise BadInput(
            f"the reference mixes the extractors {extractors[0]!r} and {extractors[1]!r}"
        )
    unnamed = (
        ""
        if extractors
        else ' The reference names no extractor: add extractor = "..." to bind one.'
    )
    return draft.section(
        check,
        dimensions=(int(sizes[counts.argmax()]), "As in the reference." + unnamed),
        extractor=(extractors[0] if extractors else None, "As in the reference."),
        minimum_reference_rows=(50, "Fewer show too little of a space with many dimensions."),
        minimum_live_rows=(20, "With fewer, a clean result would say little."),
        minimum_usable_share=(0.75, "Beyond a quarter, the rows left out could hide a change."),
        calibration_windows=(12, "Used where the reference comes as windows, or has times."),
    )


def divide(alpha: float, weights: dict[str, float]) -> dict[str, float]:
    return {
        name: share_of(alpha, weight / sum(weights.values())) for name, weight in weights.items()
    }
