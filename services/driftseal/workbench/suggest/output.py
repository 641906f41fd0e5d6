from typing import Any

from driftseal.contracts.names import ABSTAINED, FAILED, MISSING, OTHER
from driftseal.rows import layout
from driftseal.workbench.suggest.draft import Draft
from driftseal.workbench.suggest.vocabulary import seen_values


def suggest(draft: Draft) -> dict[str, Any]:
    return {
        "policy_version": "1",
        "labels": [*seen_values(draft.rows[layout.LABEL]), ABSTAINED, FAILED, MISSING, OTHER],
        "minimum_reference_count": 50,
        "minimum_live_count": 30,
        "maximum_js_distance": 0.05,
        "alpha": draft.alpha,
        "maximum_other_rate": 0.05,
        "ignore_spelling": True,
    }
