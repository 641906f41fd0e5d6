"""The `[impact]` section of a policy."""

from driftseal.contracts.names import Text
from driftseal.contracts.section import Section, Share


class ImpactPolicy(Section):
    """How much each feature matters. Without this section, that is learned from the baseline."""

    importances: dict[Text, Share]
    """From 0 to 1. A listed feature's impact is its importance times its effect."""
