from typing import Self

from pydantic import model_validator

from driftseal.contracts.names import OTHER, Text
from driftseal.contracts.policy.section import Alpha, Count, Section, Share, Vocabulary


class OutputPolicy(Section):
    """Drift in the model's answers (AID-D-002.001-G002)."""

    policy_version: Text
    """A label that each result repeats."""
    labels: Vocabulary
    """Every answer, with __ABSTAINED__, __ERROR__, __MISSING__ for no output and __OTHER__ for unlisted ones."""
    minimum_reference_count: Count
    """With fewer reference rows the result is INSUFFICIENT_DATA."""
    minimum_live_count: Count
    """With fewer rows in a window the result is INSUFFICIENT_DATA."""
    maximum_js_distance: Share
    """The Jensen-Shannon distance, in base 2, from which the labels have drifted."""

    alpha: Alpha | None = None
    """A distance that chance explains at this level is no finding."""
    maximum_other_rate: Share | None = None
    """How far the share of answers in __OTHER__ may rise."""
    ignore_spelling: bool | None = None
    """Whether a label that differs from a listed one only in case or outer spaces counts as that one."""

    @model_validator(mode="after")
    def _other_has_a_rate(self) -> Self:
        if self.maximum_other_rate is None and OTHER in self.labels:
            raise ValueError(f"maximum_other_rate is needed, because labels lists {OTHER}")
        return self
