"""The keys that the `[embedding]` and `[ood]` sections share."""

from typing import Annotated

from pydantic import Field

from driftseal.checks.definition import CheckSection
from driftseal.contracts.names import Text
from driftseal.contracts.section import Share

MOST_DIMENSIONS = 16_384


class VectorPolicy(CheckSection):
    dimensions: int = Field(ge=1, le=MOST_DIMENSIONS, strict=True)
    """A vector of another length is counted and left out, as is one that is zero or not finite."""
    extractor: Text | None = None
    """What made the reference's vectors. A window with a vector from any other is UNKNOWN."""
    minimum_reference_rows: int = Field(ge=8, lt=2**53, strict=True)
    """With fewer usable reference vectors the result is INSUFFICIENT_DATA."""
    minimum_live_rows: int = Field(ge=2, lt=2**53, strict=True)
    """With fewer usable vectors in a window the result is INSUFFICIENT_DATA."""
    minimum_usable_share: Share
    """Of a window's rows, the share that must have a usable vector for a clean result."""
    calibration_windows: Annotated[int, Field(ge=4, le=50, strict=True)] | None = None
    """Up to this many of the reference's windows show what effect is ordinary. It takes 4."""
