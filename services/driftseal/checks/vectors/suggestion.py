"""Suggests the keys that the `[embedding]` and `[ood]` sections share."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftseal.checks.draft import Draft, share_of
from driftseal.contracts.errors import BadInput
from driftseal.rows import layout
from driftseal.rows.vectors import dimensions_of


def suggest_shared_keys(draft: Draft, check: str) -> dict[str, Any]:
    """Raises `BadInput` if the reference has no vectors, or mixes extractors."""
    dimensions = _commonest_dimension(draft.rows)
    extractor = _only_extractor(draft.rows)
    why_dimensions = "As in the reference."
    if not extractor:
        why_dimensions += ' The reference names no extractor: add extractor = "..." to bind one.'
    return draft.section(
        check,
        dimensions=(dimensions, why_dimensions),
        extractor=(extractor, "As in the reference."),
        minimum_reference_rows=(50, "Fewer show too little of a space with many dimensions."),
        minimum_live_rows=(20, "With fewer, a clean result would say little."),
        minimum_usable_share=(0.75, "Beyond a quarter, the rows left out could hide a change."),
        calibration_windows=(12, "Used where the reference comes as windows, or has times."),
    )


def split_alpha(alpha: float, weights: dict[str, float]) -> dict[str, float]:
    """Each test's share of alpha, in proportion to its weight."""
    total = sum(weights.values())
    return {name: share_of(alpha, weight / total) for name, weight in weights.items()}


def _commonest_dimension(rows: pa.Table) -> int:
    sizes = dimensions_of(rows[layout.VECTOR])
    is_vector = (sizes >= 2) & (sizes % 1 == 0)
    sizes, counts = np.unique(sizes[is_vector], return_counts=True)
    if not len(sizes):
        raise BadInput(
            "the embedding column holds no vectors: "
            "each cell must be a list of at least two numbers"
        )
    return int(sizes[counts.argmax()])


def _only_extractor(rows: pa.Table) -> str | None:
    if layout.EXTRACTOR not in rows.schema.names:
        return None
    names = sorted(name for name in pc.unique(rows[layout.EXTRACTOR]).to_pylist() if name)
    if len(names) > 1:
        raise BadInput(f"the reference mixes the extractors {names[0]!r} and {names[1]!r}")
    return names[0] if names else None
