"""The suggested `[coverage]` section."""

from typing import Any

from driftseal.checks.draft import Draft


def suggest(draft: Draft) -> dict[str, Any]:
    section = draft.section(
        "coverage",
        minimum_row_share=(
            0.99,
            "The loss of one row in a hundred cannot hide a drift that reaches the floors.",
        ),
        minimum_producer_share=(0.95, "One pod in twenty may be killed without an alarm."),
        minimum_segmented_share=(
            0.9,
            "Rows of a segment that the policy does not list are not checked on their own.",
        ),
        accept_unattested=(True, "Clients without the SDK send no sequence numbers."),
    )
    if draft.volume_alpha:
        section["volume"] = {"cycle": draft.cycle} | draft.section(
            "coverage.volume",
            minimum_share=(0.5, "Half of the quietest ordinary windows."),
            alpha=(draft.volume_alpha, "A twentieth of the window's alpha."),
        )
    return section
