"""The suggested `[breaks]` section."""

from typing import Any

from driftseal.checks.draft import Draft, share_of
from driftseal.contracts.time import WEEK

_FEWEST_REMEMBERED = 30
_MOST_REMEMBERED = 200


def suggest(draft: Draft) -> dict[str, Any]:
    in_a_week = WEEK // draft.window_length
    remembered = min(_MOST_REMEMBERED, max(_FEWEST_REMEMBERED, in_a_week // 2))
    return draft.section(
        "breaks",
        margin=(3.5, "Weather and prices seldom move further."),
        minimum_move=(1.0, "Smaller changes are left to the baseline's checks."),
        alpha=(
            share_of(min(1.0, draft.budget), 0.05),
            "A twentieth of the alarm budget, since a break alerts at once.",
        ),
        minimum_rows=(20, "As in the other checks."),
        remembered_windows=(remembered, "Enough to have seen a bad day."),
        settles_after=(6, "Longer than most storms and holidays."),
        slices=(True, "A fault in one region or customer may not show in the whole."),
    )
