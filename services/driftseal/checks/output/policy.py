"""The `[output]` section of a policy, which registers the check."""

from dataclasses import replace
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from driftseal.checks.definition import CheckDefinition
from driftseal.checks.features.policy import FeatureSetPolicy
from driftseal.checks.output.result import OutputResult
from driftseal.contracts import limits
from driftseal.contracts.names import OTHER, Text
from driftseal.contracts.section import Alpha, Count, Section, Share, Vocabulary
from driftseal.rows.layout import NOTHING, Layout


class NumbersPolicy(Section):
    """The model's score or numeric answer, and its class probabilities, compared by the KS test."""

    watch: Annotated[list[Literal["score", "confidence"]], Field(min_length=1, max_length=2)]
    """"score", "confidence" (the greatest class probability), or both."""
    alpha: Alpha
    """Shared equally among them."""
    minimum_ks_distance: Share
    """A smaller KS distance is no finding, whatever its p-value."""
    minimum_observed_values: Count
    """With fewer usable values a number is unmeasured, and only its missingness is judged."""
    maximum_missing_rate_delta: Share
    """How far the share of missing or invalid values may move."""
    value_tolerance: Share
    """A number this close to a common reference value, relative to its size, is that value at
    another precision."""
    classes: Annotated[int, Field(ge=2, le=limits.CATEGORIES, strict=True)] | None = None
    """How many class probabilities there are.
    The likeliest class is watched, and from 3 to 20 each probability too."""


class RevisionsPolicy(Section):
    """Each other model revision in a window against the stable one, allowing for their inputs."""

    alpha: Alpha
    """Shared equally among the revisions."""
    minimum_effect: Share
    """How far a revision's outputs must lie from the stable one's.
    At 1 they are as far as another request's."""


class OutputPolicy(FeatureSetPolicy):
    """Drift in the model's answers (AID-D-002.001-G002)."""

    definition = CheckDefinition(
        title="Outputs",
        result=OutputResult,
        implementation="driftseal.checks.output.check:OutputCheck",
        is_suggested=lambda _, columns: columns.output or columns.score or columns.probabilities,
    )

    policy_version: Text
    """A label that each result repeats."""
    labels: Vocabulary | None = None
    """Every answer, with __ABSTAINED__, __ERROR__, __MISSING__ for no output,
    and __OTHER__ for unlisted ones."""
    minimum_reference_count: Count
    """With fewer reference rows the result is INSUFFICIENT_DATA."""
    minimum_live_count: Count
    """With fewer rows in a window the result is INSUFFICIENT_DATA."""
    maximum_js_distance: Share | None = None
    """The Jensen-Shannon distance, in base 2, from which the labels have drifted."""

    alpha: Alpha | None = None
    """A distance that chance explains at this level is no finding."""
    maximum_other_rate: Share | None = None
    """How far the share of answers in __OTHER__ may rise."""
    ignore_spelling: bool | None = None
    """Whether a label that differs from a listed one only in case, outer spaces or a full stop
    counts as that one."""
    label_sets: bool | None = None
    """Whether a response has a list of labels.
    Then the share of responses that have each is watched."""
    numbers: NumbersPolicy | None = None
    revisions: RevisionsPolicy | None = None

    @model_validator(mode="after")
    def _keys_fit_together(self) -> Self:
        if not self.labels and not self.numbers:
            raise ValueError("it needs labels, numbers or both")
        if self.labels and self.maximum_js_distance is None:
            raise ValueError("maximum_js_distance is needed beside labels")
        labels_lack_alpha = self.labels and not self.alpha
        if self.calibration and (labels_lack_alpha or not self.further_tests):
            raise ValueError("calibration needs further_tests, and alpha beside labels")
        if self.maximum_other_rate is None and OTHER in (self.labels or ()):
            raise ValueError(f"maximum_other_rate is needed, because labels lists {OTHER}")
        return self

    def layout(self) -> Layout:
        return replace(NOTHING, output=True)

    def effect_floor(self, feature: str) -> float | None:
        if self.numbers and feature in self.numbers.watch:
            return self.numbers.minimum_ks_distance
        return self.maximum_js_distance
