"""The suggested `[output]` section."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftseal.checks.draft import Draft, share_of
from driftseal.checks.features import suggestion as features
from driftseal.checks.features.vocabulary import seen_values
from driftseal.contracts import limits
from driftseal.contracts.errors import BadInput
from driftseal.contracts.names import ABSTAINED, FAILED, MISSING, OTHER
from driftseal.rows import layout
from driftseal.rows.values import label_set

_NUMBERS = {layout.SCORE: "score", layout.PROBABILITIES: "confidence"}
_MOST_IN_SETS = 200


def suggest(draft: Draft) -> dict[str, Any]:
    present = draft.rows.schema.names
    watch, labelled = (
        [name for place, name in _NUMBERS.items() if place in present],
        layout.LABEL in present,
    )

    def alpha(outputs: int) -> tuple[float, str]:
        count = len(watch) + labelled
        share = share_of(draft.alpha, features.MAIN_SHARE * outputs / count)
        return (
            share,
            f"Half of this check's share of the window's alpha, for {outputs} of {count} outputs.",
        )

    section = draft.section(
        "output",
        policy_version=("1", "The first."),
        minimum_reference_count=features.MINIMUM_REFERENCE,
        minimum_live_count=features.MINIMUM_LIVE,
    )
    if labelled:
        if draft.rows[layout.LABEL].null_count == len(draft.rows):
            raise BadInput("the reference's output column has no values")
        members = _members(draft.rows[layout.LABEL])
        seen = (
            seen_values(draft.rows[layout.LABEL])
            if members is None
            else seen_values(members, _MOST_IN_SETS)
        )
        labels = [*seen, ABSTAINED, FAILED, MISSING, OTHER]
        section |= draft.section(
            "output",
            labels=(labels, "The labels in the reference."),
            maximum_js_distance=features.JS_FLOOR,
            alpha=alpha(1),
            maximum_other_rate=features.OTHER_FLOOR,
            ignore_spelling=features.SPELLING,
            label_sets=(None if members is None else True, "The reference has lists of labels."),
        )
    if watch:
        section["numbers"] = draft.section(
            "output.numbers",
            watch=(watch, "What the reference has."),
            alpha=alpha(len(watch)),
            minimum_ks_distance=features.KS_FLOOR,
            minimum_observed_values=features.MINIMUM_OBSERVED,
            maximum_missing_rate_delta=features.GAP_FLOOR,
            value_tolerance=features.TOLERANCE,
            classes=(_classes(draft.rows), "As in the reference."),
        )
    return section | features.further_tests(draft, "output")


def _members(labels: pa.ChunkedArray) -> pa.Array | None:
    """Every label of every list, or None if most responses have no list."""
    if 2 * (pc.sum(pc.starts_with(labels, "[")).as_py() or 0) <= len(labels) - labels.null_count:
        return None
    sets = {text: label_set(text) for text in pc.unique(labels).to_pylist()}
    if not any(items != [text] for text, items in sets.items()):
        return None
    return pa.array([item for text in labels.to_pylist() for item in sets[text]], pa.string())


def _classes(rows: pa.Table) -> int | None:
    if layout.PROBABILITIES not in rows.schema.names:
        return None
    lengths = pc.list_value_length(rows[layout.PROBABILITIES]).drop_null().to_numpy()
    usual = int(np.bincount(lengths, minlength=1).argmax())
    is_fixed = (lengths == usual).mean() > 0.9 if len(lengths) else False
    return usual if is_fixed and 2 <= usual <= limits.CATEGORIES else None
