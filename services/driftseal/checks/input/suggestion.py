"""The suggested `[input]` section."""

from typing import Any

import numpy as np

from driftseal.checks.draft import Draft
from driftseal.checks.features import suggestion as features
from driftseal.checks.features.vocabulary import seen_values
from driftseal.contracts.names import MISSING, OTHER
from driftseal.rows import layout


def suggest(draft: Draft) -> dict[str, Any]:
    numeric = list(draft.features.numeric)
    categorical = list(draft.features.categorical)
    count = len(numeric) + len(categorical)
    categories = {name: _categories(draft, name) for name in categorical}
    sparse = [name for name in numeric if _is_mostly_missing(draft, name)]
    section = draft.section(
        "input",
        policy_version=("1", "The first."),
        numeric_features=(numeric, "The columns of numbers, but for ids and times."),
        categorical_features=(categorical, "The columns whose text or truth values repeat."),
        categories=(categories, "The values in the reference."),
        minimum_reference_rows=features.MINIMUM_REFERENCE,
        minimum_live_rows=features.MINIMUM_LIVE,
        numeric_ks_alpha=features.main_alpha(draft, len(numeric), count, "features"),
        categorical_js_threshold=features.JS_FLOOR,
        maximum_missing_rate_delta=features.GAP_FLOOR,
        minimum_observed_values=features.MINIMUM_OBSERVED,
        minimum_ks_distance=features.KS_FLOOR,
        value_tolerance=features.TOLERANCE,
        sparse_features=(sparse or None, "These are empty in more than half of the reference."),
        categorical_alpha=features.main_alpha(draft, len(categorical), count, "features"),
        maximum_other_rate=features.OTHER_FLOOR,
        ignore_spelling=features.SPELLING,
    )
    return section | features.further_tests(draft, "input")


def _categories(draft: Draft, name: str) -> list[str]:
    return [*seen_values(draft.rows[layout.categorical(name)]), MISSING, OTHER]


def _is_mostly_missing(draft: Draft, name: str) -> bool:
    values = layout.numbers(draft.rows, layout.numeric(name))
    return bool(np.isnan(values).mean() > 0.5)
