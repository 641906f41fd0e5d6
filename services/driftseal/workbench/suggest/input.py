from typing import Any

from driftseal.contracts.names import MISSING, OTHER
from driftseal.rows import layout
from driftseal.workbench.suggest.draft import Draft
from driftseal.workbench.suggest.vocabulary import seen_values


def suggest(draft: Draft) -> dict[str, Any]:
    numeric, categorical = list(draft.features.numeric), list(draft.features.categorical)
    share = draft.alpha / (bool(numeric) + bool(categorical))
    return {
        "policy_version": "1",
        "numeric_features": numeric,
        "categorical_features": categorical,
        "categories": {
            name: [*seen_values(draft.rows[layout.categorical(name)]), MISSING, OTHER] for name in categorical
        },
        "minimum_reference_rows": 50,
        "minimum_live_rows": 30,
        "numeric_ks_alpha": share,
        "categorical_js_threshold": 0.05,
        "maximum_missing_rate_delta": 0.1,
        "minimum_observed_values": 20,
        "minimum_ks_distance": 0.05,
        "categorical_alpha": share,
        "maximum_other_rate": 0.05,
        "ignore_spelling": True,
    }
