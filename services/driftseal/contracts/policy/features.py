"""What the input and output sections share."""

from typing import Annotated, Literal

from pydantic import Field

from driftseal.contracts.policy.section import Alpha, Section, Share

Cycle = Literal["1d", "1w"]


class FurtherTests(Section):
    """Faults that a distance misses. With this section, changes in missing and unlisted values must beat chance too."""

    alpha: Alpha
    """Shared equally among the features, and then among each one's further tests."""
    minimum_pile_up: Annotated[Share, Field(gt=0)]
    """How far the share of one number must rise to count as piled up or stuck."""
    minimum_out_of_range: Share
    """The share of numbers that must lie well outside the reference's range, on one side."""
    minimum_rare_ratio: Annotated[float, Field(gt=1, strict=True)]
    """How many times more or less common a category, or more common a tail of the numbers, must become."""
    minimum_rare_change: Share
    """How far its share must also move."""
    minimum_correlation_change: Annotated[float, Field(gt=0, le=2, strict=True)]
    """How far the rank correlation of two features must move."""
    certain_share: Share
    """What the reference never shows is a finding from this share of a window, however small the window is."""


class Calibration(Section):
    """A finding must also stand out from the reference's own windows. Their limits are signed with the baseline."""

    on: Literal["windows", "row_order"]
    """"windows" needs a reference with times, or a list of windows; "row_order" takes runs of consecutive rows."""
    cycle: Cycle | None = None
    """"1d" or "1w": compare with ordinary windows at the same time of day or week. Rows need their true times."""
