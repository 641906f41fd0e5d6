from driftseal.contracts.policy.section import Section, Share


class CoveragePolicy(Section):
    """How much of the traffic a clean result needs. Drift is reported whatever the coverage."""

    minimum_row_share: Share
    """Of all rows, the share that must be stored. Lost, rejected and too late rows count against it."""
    minimum_producer_share: Share
    """Of the producers seen, the share that must not have timed out."""
    minimum_segmented_share: Share
    """Of the stored rows, the share that must fall in a declared segment of each segment column."""
    accept_unattested: bool
    """Whether rows without sequence numbers, whose loss cannot be seen, can give a clean result."""
