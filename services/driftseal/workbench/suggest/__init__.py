"""A whole policy, suggested from reference data. Every threshold is written out."""

from driftseal.workbench.suggest.columns import name_columns
from driftseal.workbench.suggest.policy import Suggestion, Wishes, suggest

__all__ = ["Suggestion", "Wishes", "name_columns", "suggest"]
