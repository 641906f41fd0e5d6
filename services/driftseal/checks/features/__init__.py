"""Columns of numbers and categories against their reference: what the input and output checks are made of."""

from driftseal.checks.features.categorical import CategoricalFeature
from driftseal.checks.features.feature import Reading, Rules
from driftseal.checks.features.numeric import NumericFeature
from driftseal.checks.features.panel import Panel, PanelCheck

__all__ = ["CategoricalFeature", "NumericFeature", "Panel", "PanelCheck", "Reading", "Rules"]
