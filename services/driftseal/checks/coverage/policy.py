"""The `[coverage]` section of a policy, which registers the check."""

from typing import Annotated

from pydantic import Field

from driftseal.checks.calibration.policy import Cycle
from driftseal.checks.coverage.result import CoverageResult
from driftseal.checks.definition import CheckDefinition, CheckSection
from driftseal.contracts.section import Alpha, Count, Section, Share
from driftseal.contracts.time import Duration


class VolumePolicy(Section):
    """A window with far fewer rows than the reference's ordinary windows is a finding."""

    minimum_share: Share
    """Of the rows in a quiet ordinary window, the share that a window must have."""
    alpha: Alpha
    """A shortfall that chance explains at this level is no finding."""
    cycle: Cycle | None = None
    """"1d" or "1w": compare with ordinary windows at the same time of day or week."""


class PoolingPolicy(Section):
    """A window or segment with too few rows for a verdict waits, and is judged with later ones."""

    longest: Annotated[Duration, Field(gt=0)]
    """How long rows may wait. If the whole monitor has too few after that, it is a gap."""
    most_rows: Count
    """If this many rows are still too few, as where a column is nearly empty, it is a gap."""


class CoveragePolicy(CheckSection):
    """How much of the traffic a clean result needs. Drift is reported whatever the coverage."""

    definition = CheckDefinition(
        title="Coverage",
        result=CoverageResult,
        implementation="driftseal.checks.coverage.check:CoverageCheck",
        is_suggested=lambda features, columns: True,
    )

    minimum_row_share: Share
    """Of all rows, the share that must be stored.
    Lost, rejected and too late rows count against it."""
    minimum_producer_share: Share
    """Of the producers seen, the share that must not have timed out."""
    minimum_segmented_share: Share
    """Of the stored rows, the share that must fall in a declared segment of each column."""
    accept_unattested: bool
    """Whether rows without sequence numbers, whose loss cannot be seen, can give a clean result."""
    volume: VolumePolicy | None = None
    pooling: PoolingPolicy | None = None
