"""The `[severity]` section of a policy."""

from typing import Literal, Self

from pydantic import model_validator

from driftseal.contracts.section import Section, Share

Severity = Literal["low", "medium", "high", "critical"]


class SeverityPolicy(Section):
    """How severe a case is, by its effect. Without this section every case is "medium"."""

    medium: Share
    """Drift with at least this effect, from 0 to 1, is medium. Less is low."""
    high: Share
    """Drift with at least this effect is high."""
    critical: Share
    """Drift with at least this effect is critical."""
    unmeasured: Severity
    """The severity of a gap in coverage, a check without a verdict, or an overdue result."""

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if not self.medium <= self.high <= self.critical:
            raise ValueError("medium, high and critical must rise in that order")
        return self
