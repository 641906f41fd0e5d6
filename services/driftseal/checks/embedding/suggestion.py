"""The suggested `[embedding]` section."""

import math
from typing import Any

from driftseal.checks.draft import Draft
from driftseal.checks.embedding.policy import MOST_PERMUTATIONS, PERMUTATION_TESTS
from driftseal.checks.vectors.suggestion import divide, suggest_binding
from driftseal.rows import layout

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
    weights: dict[str, float] = {"classifier": 16, "mmd": 1, "ks": 1, "cvm": 1, "reconstruction": 1}
    if layout.PROBABILITIES in columns:
        weights["uncertainty"] = 3
        if layout.LABEL not in columns:  # with a label, the output check tests the balance
            weights["label_parity"] = 1
    alphas, why = (
        divide(draft.alpha, weights),
        "This check's share of the window's alpha, most for the sharpest test.",
    )
    if beyond := [name for name in PERMUTATION_TESTS if alphas[name] * MOST_PERMUTATIONS < 1]:
        alphas = divide(
            draft.alpha, {name: weight for name, weight in weights.items() if name not in beyond}
        )
        why += (
            f" Permutations cannot reach so small a share, which leaves out {' and '.join(beyond)}."
        )
    permutations = max(999, *(math.ceil(1 / alphas.get(name, 1)) for name in PERMUTATION_TESTS))
    has_classes = columns & {layout.LABEL, layout.PROBABILITIES}
    return suggest_binding(draft, "embedding") | draft.section(
        "embedding",
        components=(256, "The usual number. What they discard is tested too."),
        correction=("bonferroni", "It holds however the components depend on each other."),
        permutations=(permutations, "Enough to reach the smallest alpha."),
        maximum_kernel_rows=(3_000, "Time and memory grow with its square."),
        class_alpha=(0.01 if has_classes else None, "The reference has classes."),
        alphas=(alphas, why),
        minimum_effects=(
            {name: _MINIMUM_EFFECTS[name] for name in alphas},
            "In large windows, any trifle is significant.",
        ),
    )
