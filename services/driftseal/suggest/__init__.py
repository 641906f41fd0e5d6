"""A whole policy, suggested from reference data. Every threshold is written out."""

from driftseal.suggest.columns import name_columns
from driftseal.suggest.policy import Options, Suggestion, suggest, suggest_to_learn

__all__ = ["Options", "Suggestion", "name_columns", "suggest", "suggest_to_learn"]
