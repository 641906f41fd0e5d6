"""The `[alarm]` section of a policy."""

from typing import Annotated

from pydantic import Field

from driftseal.contracts.section import Alpha, Count, Section, Share
from driftseal.contracts.time import Duration


class AlarmPolicy(Section):
    """When findings open a case: a severe one at once, and mild ones when they persist."""

    false_case_every: Annotated[Duration, Field(gt=0)]
    """The budget: on average, ordinary traffic opens at most one case in this time."""
    window_alpha: Alpha
    """The share of ordinary windows with a finding: the sum of all alphas, over all segments."""
    severe_effect: Share
    """A finding with this effect opens a case at once, if its p-value is within the budget."""
    clean_windows_to_recover: Annotated[Count, Field(ge=1)]
    """How many clean windows in a row mark a drifting case as recovered."""
