"""The suggested `[output]` section."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftseal.checks.draft import Draft, share_of
from driftseal.checks.features import suggestion as features
from driftseal.checks.features.vocabulary import seen_values
from driftseal.checks.output.answers import CONFIDENCE, SCORE, require_usable_probabilities
from driftseal.contracts import limits
from driftseal.contracts.errors import BadInput
from driftseal.contracts.names import ABSTAINED, FAILED, MISSING, OTHER
from driftseal.rows import layout
from driftseal.rows.values import label_set

_NUMBERS = {layout.SCORE: SCORE, layout.PROBABILITIES: CONFIDENCE}
_MOST_IN_SETS = 200
_REVISIONS_SHARE = 0.1  # of the check's alpha
_FIXED_LENGTH_SHARE = 0.9  # of the lists of probabilities, for their length to be the classes


def suggest(draft: Draft) -> dict[str, Any]:
    """Raises `BadInput` if the reference's labels or probabilities are all unusable."""
    revisions = draft.section(
        "output.revisions",
        alpha=(share_of(draft.alpha, _REVISIONS_SHARE), "A tenth of this check's alpha."),
        minimum_effect=(0.2, "Less is what training the same model again may give."),
    )
    draft = replace(draft, alpha=draft.alpha * (1 - _REVISIONS_SHARE))
    present = draft.rows.schema.names
    numbers = [name for column, name in _NUMBERS.items() if column in present]
    has_labels = layout.LABEL in present
    outputs = len(numbers) + 1 if has_labels else len(numbers)
    section = draft.section(
        "output",
        policy_version=("1", "The first."),
        minimum_reference_count=features.MINIMUM_REFERENCE,
        minimum_live_count=features.MINIMUM_LIVE,
    )
    if has_labels:
        section |= _label_keys(draft, outputs)
    if numbers:
        section["numbers"] = _numbers_section(draft, numbers, outputs)
    return section | features.further_tests(draft, "output") | {"revisions": revisions}


def _label_keys(draft: Draft, outputs: int) -> dict[str, Any]:
    column = draft.rows[layout.LABEL]
    if column.null_count == len(column):
        raise BadInput("the reference's output column has no values")
    members = _members(column)
    if members is None:
        seen = seen_values(column)
        label_sets = None
    else:
        seen = seen_values(members, _MOST_IN_SETS)
        label_sets = True
    return draft.section(
        "output",
        labels=([*seen, ABSTAINED, FAILED, MISSING, OTHER], "The labels in the reference."),
        maximum_js_distance=features.JS_FLOOR,
        alpha=features.main_alpha(draft, 1, outputs, "outputs"),
        maximum_other_rate=features.OTHER_FLOOR,
        ignore_spelling=features.SPELLING,
        label_sets=(label_sets, "The reference has lists of labels."),
    )


def _numbers_section(draft: Draft, numbers: list[str], outputs: int) -> dict[str, Any]:
    require_usable_probabilities(draft.rows)
    return draft.section(
        "output.numbers",
        watch=(numbers, "What the reference has."),
        alpha=features.main_alpha(draft, len(numbers), outputs, "outputs"),
        minimum_ks_distance=features.KS_FLOOR,
        minimum_observed_values=features.MINIMUM_OBSERVED,
        maximum_missing_rate_delta=features.GAP_FLOOR,
        value_tolerance=features.TOLERANCE,
        classes=(_classes(draft.rows), "As in the reference."),
    )


def _members(labels: pa.ChunkedArray) -> pa.Array | None:
    """Every label of every list, or None if most responses have no list."""
    bracketed = pc.sum(pc.starts_with(labels, "[")).as_py() or 0
    answered = len(labels) - labels.null_count
    if 2 * bracketed <= answered:
        return None
    sets = {text: label_set(text) for text in pc.unique(labels).to_pylist()}
    if all(items == [text] for text, items in sets.items()):  # such as "[unknown]"
        return None
    members = [item for text in labels.to_pylist() for item in sets[text]]
    return pa.array(members, pa.string())


def _classes(rows: pa.Table) -> int | None:
    """How many probabilities nearly every row has, or None if that varies."""
    if layout.PROBABILITIES not in rows.schema.names:
        return None
    lengths = pc.list_value_length(rows[layout.PROBABILITIES]).drop_null().to_numpy()
    usual = int(np.bincount(lengths, minlength=1).argmax())
    if not 2 <= usual <= limits.CATEGORIES:
        return None
    return usual if (lengths == usual).mean() > _FIXED_LENGTH_SHARE else None
