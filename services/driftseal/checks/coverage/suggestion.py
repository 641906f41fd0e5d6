"""The suggested `[coverage]` section."""

from typing import Any

from driftseal.checks.draft import Draft
from driftseal.contracts.time import WEEK, format_duration

# Windows
_FEWEST_POOLED = 60
_MOST_POOLED = 1_440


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
    section["pooling"] = draft.section(
        "coverage.pooling",
        longest=(
            format_duration(_longest_wait(draft.window_length)),
            "Covers nights and weekends.",
        ),
        most_rows=(500, "Many times what a check needs."),
    )
    return section


def _longest_wait(length: int) -> int:
    windows = min(_MOST_POOLED, max(_FEWEST_POOLED, WEEK // length))
    return windows * length
