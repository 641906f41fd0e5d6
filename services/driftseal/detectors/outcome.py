"""What a test of one window against its reference says."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """One test's figures. `drift` is its verdict."""

    distance: float
    """The test's own statistic."""
    effect: float
    """From 0 to 1. Unlike a p-value, it does not grow with the number of rows."""
    p_value: float
    """Corrected, where the test makes several comparisons."""
    threshold: float
    """The alpha that the p-value is held against."""
    left_out: int = 0
    """Live rows that were unusable, or beyond a cap."""

    @property
    def drift(self) -> bool:
        return self.p_value <= self.threshold


def require_alpha(alpha: float) -> float:
    """Returns it. Raises `ValueError` unless it is between 0 and 1."""
    if not 0 < alpha < 1:
        raise ValueError(f"alpha must be between 0 and 1, not {alpha}")
    return alpha
