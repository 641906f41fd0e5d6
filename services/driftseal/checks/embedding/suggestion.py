"""The suggested `[embedding]` section."""

import math
from typing import Any

from driftseal.checks.draft import Draft
from driftseal.checks.embedding.policy import MOST_PERMUTATIONS, PERMUTATION_TESTS
from driftseal.checks.vectors.suggestion import split_alpha, suggest_shared_keys
from driftseal.rows import layout

_LEAST_PERMUTATIONS = 999
_MINIMUM_EFFECTS = {
    "topics": 0.01,
    "classifier": 0.01,
    "mmd": 0.01,
    "ks": 0.05,
    "cvm": 0.05,
    "reconstruction": 0.05,
    "common_vectors": 0.02,
    "uncertainty": 0.05,
    "label_parity": 0.05,
}


def suggest(draft: Draft) -> dict[str, Any]:
    columns = set(draft.rows.schema.names)
    alphas, why_alphas = _alphas(draft.alpha, columns)
    needed = [math.ceil(1 / alphas[name]) for name in PERMUTATION_TESTS if name in alphas]
    permutations = max([_LEAST_PERMUTATIONS, *needed])
    minimum_effects = {name: _MINIMUM_EFFECTS[name] for name in alphas}
    has_classes = layout.LABEL in columns or layout.PROBABILITIES in columns
    return suggest_shared_keys(draft, "embedding") | draft.section(
        "embedding",
        components=(256, "The usual number. What they discard is tested too."),
        correction=("bonferroni", "It holds however the components depend on each other."),
        permutations=(permutations, "Enough to reach the smallest alpha."),
        maximum_kernel_rows=(3_000, "Time and memory grow with its square."),
        class_alpha=(0.01 if has_classes else None, "The reference has classes."),
        alphas=(alphas, why_alphas),
        minimum_effects=(minimum_effects, "In large windows, any trifle is significant."),
    )


def _alphas(alpha: float, columns: set[str]) -> tuple[dict[str, float], str]:
    """The tests to run, with their shares of alpha; and the reason, for the policy's comment."""
    # These two are the sharpest on new kinds of input. The others see what they miss.
    weights: dict[str, float] = {"topics": 8, "classifier": 8}
    weights |= dict.fromkeys(("mmd", "ks", "cvm", "reconstruction", "common_vectors"), 1)
    if layout.PROBABILITIES in columns:
        weights["uncertainty"] = 3
        if layout.LABEL not in columns:  # with a label, the output check tests the balance
            weights["label_parity"] = 1
    alphas = split_alpha(alpha, weights)
    why = "This check's share of the window's alpha, most for the sharpest tests."

    permuted = [name for name in PERMUTATION_TESTS if name in alphas]
    out_of_reach = [name for name in permuted if alphas[name] * MOST_PERMUTATIONS < 1]
    if not out_of_reach:
        return alphas, why
    for name in out_of_reach:
        del weights[name]
    names = " and ".join(out_of_reach)
    why += f" Permutations cannot reach so small a share, which leaves out {names}."
    return split_alpha(alpha, weights), why
