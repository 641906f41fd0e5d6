import math
from typing import Any

from driftseal.contracts.policy.embedding import MOST_PERMUTATIONS, PERMUTATION_TESTS
from driftseal.rows import layout
from driftseal.workbench.suggest.draft import Draft
from driftseal.workbench.suggest.vectors import divide, suggest_binding

_MINIMUM_EFFECTS = {
    "classifier": 0.01,
    "mmd": 0.01,
    "ks": 0.05,
    "cvm": 0.05,
    "reconstruction": 0.05,
    "uncertainty": 0.05,
    "label_parity": 0.05,
}


def suggest(draft: Draft) -> dict[str, Any]:
    columns = set(draft.rows.schema.names)
    # The classifier is the sharpest on new kinds of input. Each of the others sees something that it does not.
    weights: dict[str, float] = {"classifier": 8, "mmd": 1, "ks": 1, "cvm": 1, "reconstruction": 1}
    if layout.PROBABILITIES in columns:
        weights["uncertainty"] = 2
        if layout.LABEL not in columns:  # with a label, the output check tests the balance
            weights["label_parity"] = 1
    alphas = divide(draft.alpha, weights)
    if beyond := [name for name in PERMUTATION_TESTS if alphas[name] * MOST_PERMUTATIONS < 1]:
        alphas = divide(draft.alpha, {name: weight for name, weight in weights.items() if name not in beyond})
        draft.reasons["embedding.alphas"] = (
            f"Permutations cannot reach so small an alpha: left out {', '.join(beyond)}."
        )
    return suggest_binding(draft) | {
        "components": 256,
        "correction": "bonferroni",
        "permutations": max(999, *(math.ceil(1 / alphas.get(name, 1)) for name in PERMUTATION_TESTS)),
        "maximum_kernel_rows": 3_000,
        "class_alpha": 0.01 if columns & {layout.LABEL, layout.PROBABILITIES} else None,
        "alphas": alphas,
        "minimum_effects": {name: _MINIMUM_EFFECTS[name] for name in alphas},
    }
