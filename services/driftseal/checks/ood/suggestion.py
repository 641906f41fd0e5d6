"""The suggested `[ood]` section."""

from typing import Any

from driftseal.checks.draft import Draft
from driftseal.checks.vectors.suggestion import divide, suggest_binding


def suggest(draft: Draft) -> dict[str, Any]:
    return suggest_binding(draft, "ood") | draft.section(
        "ood",
        neighbours=(3, "A few tell new text and images from known ones better than ten do."),
        percentile=(99.0, "One ordinary response in a hundred is flagged."),
        listed_rows=(200, "Enough to read through."),
        alphas=(
            divide(draft.alpha, {"tail": 9, "count": 1}),
            "This check's share of the window's alpha.",
        ),
        minimum_effects=(
            {"tail": 0.01, "count": 0.002},
            "In large windows, any trifle is significant.",
        ),
    )
