"""What the input and output sections share."""

from typing import Annotated

from pydantic import Field

from driftseal.checks.calibration.policy import Calibration
from driftseal.checks.definition import CheckSection
from driftseal.contracts.section import Alpha, Section, Share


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


class FeatureSetPolicy(CheckSection):
    further_tests: FurtherTests | None = None
    calibration: Calibration | None = None
