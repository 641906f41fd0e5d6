"""The `[input]` section of a policy, which registers the check."""

from dataclasses import replace
from typing import Self

from pydantic import model_validator

from driftseal.checks.definition import CheckDefinition
from driftseal.checks.features.policy import FeatureSetPolicy
from driftseal.checks.input.result import InputResult
from driftseal.contracts.names import OTHER, Text
from driftseal.contracts.section import Alpha, Count, Names, Section, Share, Vocabulary
from driftseal.rows.layout import NOTHING, Layout


class FeatureOverride(Section):
    """One feature's own thresholds, in place of the section's."""

    minimum_distance: Share | None = None
    """A smaller KS or JS distance is no finding, nor is a further test's change in fewer rows."""
    maximum_missing_rate_delta: Share | None = None
    maximum_other_rate: Share | None = None


class InputPolicy(FeatureSetPolicy):
    """Drift in the features (AID-D-002.001-G001)."""

    definition = CheckDefinition(
        title="Inputs",
        result=InputResult,
        implementation="driftseal.checks.input.check:InputCheck",
        is_suggested=lambda features, _: features.numeric or features.categorical,
    )

    policy_version: Text
    """A label that each result repeats."""
    numeric_features: Names
    """Compared by the Kolmogorov-Smirnov (KS) test."""
    categorical_features: Names
    """Compared by Jensen-Shannon (JS) distance, in base 2."""
    categories: dict[Text, Vocabulary]
    """Each feature's known values.
    __MISSING__ stands for null, and __OTHER__ for any unlisted value."""
    minimum_reference_rows: Count
    """With fewer reference rows the result is INSUFFICIENT_DATA."""
    minimum_live_rows: Count
    """With fewer rows in a window the result is INSUFFICIENT_DATA."""
    numeric_ks_alpha: Alpha
    """Shared equally among the numeric features."""
    categorical_js_threshold: Share
    """The JS distance from which a categorical feature has drifted."""
    maximum_missing_rate_delta: Share
    """How far a feature's share of missing or invalid values may move."""

    minimum_observed_values: Count | None = None
    """A numeric feature with fewer usable values is unmeasured.
    Only its missingness is judged."""
    minimum_ks_distance: Share | None = None
    """A smaller KS distance is no finding, whatever its p-value."""
    value_tolerance: Share | None = None
    """A number this close to a common reference value, relative to its size, is that value at
    another precision."""
    sparse_features: Names | None = None
    """Numeric features that are often empty.
    With too few values, their missingness alone gives a clean result."""
    categorical_alpha: Alpha | None = None
    """Shared equally among the categorical features.
    A JS distance that chance explains is no finding."""
    maximum_other_rate: Share | None = None
    """How far the share of values in __OTHER__ may rise."""
    ignore_spelling: bool | None = None
    """Whether a value that differs from a listed one only in case, outer spaces or a full stop
    counts as that one."""
    overrides: dict[Text, FeatureOverride] | None = None
    """By feature, the thresholds that are its own."""

    @model_validator(mode="after")
    def _features_fit_together(self) -> Self:
        if not self.numeric_features and not self.categorical_features:
            raise ValueError("numeric_features and categorical_features are both empty")
        numeric = set(self.numeric_features)
        categorical = set(self.categorical_features)
        both = numeric & categorical
        if both:
            raise ValueError(f"{min(both)!r} is in both numeric_features and categorical_features")
        without_list = categorical - set(self.categories)
        if without_list:
            raise ValueError(f"categories has no list for {min(without_list)!r}")
        unknown = set(self.sparse_features or ()) - numeric
        if unknown:
            raise ValueError(f"{min(unknown)!r} is in sparse_features but not in numeric_features")
        unknown = set(self.overrides or ()) - numeric - categorical
        if unknown:
            raise ValueError(f"{min(unknown)!r} is in overrides but is no feature")
        if self.calibration and not (self.further_tests and self.categorical_alpha):
            raise ValueError("calibration needs further_tests and categorical_alpha")
        lists_other = any(OTHER in values for values in self.categories.values())
        if lists_other and self.maximum_other_rate is None:
            raise ValueError(f"maximum_other_rate is needed, because categories lists {OTHER}")
        return self

    def layout(self) -> Layout:
        return replace(
            NOTHING,
            numeric=tuple(self.numeric_features),
            categorical=tuple(self.categorical_features),
        )

    def override(self, feature: str) -> FeatureOverride | None:
        return self.overrides.get(feature) if self.overrides else None

    def effect_floor(self, feature: str) -> float | None:
        override = self.override(feature)
        if override and override.minimum_distance is not None:
            return override.minimum_distance
        if feature in self.numeric_features:
            return self.minimum_ks_distance
        return self.categorical_js_threshold
