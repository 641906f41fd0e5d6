from typing import Any

from driftseal.workbench.suggest.draft import Draft
from driftseal.workbench.suggest.vectors import divide, suggest_binding


def suggest(draft: Draft) -> dict[str, Any]:
    return suggest_binding(draft) | {
        "neighbours": 3,
        "percentile": 99.0,
        "listed_rows": 200,
        "alphas": divide(draft.alpha, {"tail": 4, "count": 1}),
        "minimum_effects": {"tail": 0.01, "count": 0.002},
    }
