"""The choices that the input and output sections share, each as its value and the reason."""

from typing import Any

from driftseal.checks.draft import Draft, share_of

MINIMUM_REFERENCE = 30, "Fewer rows say too little about a distribution."
MINIMUM_LIVE = (
    20,
    "The tests allow for size, but a smaller window could hide all except the worst faults.",
)
MINIMUM_OBSERVED = (
    10,
    "Counted after missing and invalid values, so that a nearly empty column is not called clean.",
)
KS_FLOOR = (
    0.05,
    "About a shift of an eighth of a standard deviation. A smaller one seldom matters.",
)
JS_FLOOR = 0.05, "About six rows in a hundred changing between two common categories."
GAP_FLOOR = (
    0.02,
    "Two rows in a hundred, and more where the window is too small to rule out chance.",
)
OTHER_FLOOR = (
    0.01,
    "One row in a hundred, beyond the new values that the reference's rare ones foretell.",
)
TOLERANCE = 0.001, "Covers float32, float16 and four printed digits."
SPELLING = True, "A change of spelling is counted in live_respelled, and is no drift."

MAIN_SHARE = 0.5  # of a check's alpha, for its distances; the further tests have the rest
_HALF_OF_ALPHA = "Half of this check's share of the window's alpha"


def main_alpha(draft: Draft, features: int, of: int, noun: str) -> tuple[float, str]:
    """The alpha for the distances of so many of a check's features, and the reason for it."""
    alpha = share_of(draft.alpha, MAIN_SHARE * max(1, features) / of)
    return alpha, f"{_HALF_OF_ALPHA}, for {features} of {of} {noun}."


def further_tests(draft: Draft, check: str) -> dict[str, Any]:
    """The sections `further_tests` and `calibration` of the check."""
    tests = draft.section(
        f"{check}.further_tests",
        alpha=(share_of(draft.alpha, 1 - MAIN_SHARE), f"{_HALF_OF_ALPHA}."),
        minimum_pile_up=(0.02, "A default or a stuck reading in one row of fifty."),
        minimum_out_of_range=(
            0.002,
            "Such values are wrong more often than rare, so few are needed.",
        ),
        minimum_rare_ratio=(2.0, "Doubled or halved."),
        minimum_rare_change=(0.005, "One row in two hundred."),
        minimum_correlation_change=(
            0.15,
            "Smaller changes leave a model's inputs much as they were.",
        ),
        certain_share=(0.5, "Half of a window is a fault, even among a few rows."),
        minimum_slice_distance=(0.5, "Only a gross fault, since slices have lives of their own."),
    )
    if draft.calibration:
        draft.reasons[f"{check}.calibration.on"] = draft.reasons["calibration"]
    return {"further_tests": tests, "calibration": draft.calibration}
