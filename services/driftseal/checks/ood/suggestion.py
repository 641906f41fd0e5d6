"""The suggested `[ood]` section."""

from typing import Any

from driftseal.checks.draft import Draft
from driftseal.checks.vectors.suggestion import split_alpha, suggest_shared_keys


def suggest(draft: Draft) -> dict[str, Any]:
    alphas = split_alpha(draft.alpha, {"tail": 7, "count": 1, "extreme": 2})
    minimum_effects = {"tail": 0.01, "count": 0.002}
    return suggest_shared_keys(draft, "ood") | draft.section(
        "ood",
        neighbours=(3, "A few tell new text and images from known ones better than ten do."),
        percentile=(99.0, "One ordinary response in a hundred is flagged."),
        listed_rows=(200, "Enough to read through."),
        alphas=(alphas, "This check's share of the window's alpha."),
        minimum_effects=(minimum_effects, "In large windows, any trifle is significant."),
    )
