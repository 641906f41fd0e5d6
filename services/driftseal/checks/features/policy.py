"""What the input and output sections share."""

from typing import Annotated

from pydantic import Field

from driftseal.checks.calibration.policy import Calibration
from driftseal.checks.definition import CheckSection
from driftseal.contracts.section import Alpha, Section, Share


class FurtherTests(Section):
    """Faults that a distance misses. With these, missing and unlisted values must beat chance."""

    alpha: Alpha
    """Shared equally among the features, and then among each one's further tests."""
    minimum_pile_up: Annotated[Share, Field(gt=0)]
    """How far the share of one number must rise to count as piled up or stuck."""
    minimum_out_of_range: Share
    """The share of numbers that must lie well outside the reference's range, on one side."""
    minimum_rare_ratio: Annotated[float, Field(gt=1, strict=True)]
    """The factor by which a category must grow or shrink, or a tail of the numbers grow."""
    minimum_rare_change: Share
    """How far its share must also move."""
    minimum_correlation_change: Annotated[float, Field(gt=0, le=2, strict=True)]
    """How far the rank correlation of two features must move."""
    certain_share: Share
    """What the reference never shows is a finding from this share of a window, however small."""
    minimum_slice_distance: Annotated[Share, Field(gt=0)] | None = None
    """The share of the rows of one category, or pair of categories, that must move in a feature."""


class FeatureSetPolicy(CheckSection):
    """The optional sections of a check that is made of features."""

    further_tests: FurtherTests | None = None
    calibration: Calibration | None = None
