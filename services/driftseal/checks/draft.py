"""What each check's section is suggested from."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import ROUND_DOWN, Context
from typing import Any

import pyarrow as pa

from driftseal.contracts.time import HOUR
from driftseal.rows.layout import Layout


@dataclass
class Draft:
    """A reference and its share of alpha, with the reasons and notes that a suggestion adds."""

    rows: pa.Table  # the reference, in the layout of a window
    features: Layout
    alpha: float  # this check's share, for one segment
    reasons: dict[str, str] = field(default_factory=dict)  # by dotted key: why a value was chosen
    notes: list[str] = field(default_factory=list)  # what the user should hear at once
    calibration: dict[str, Any] | None = None  # where the reference shows ordinary windows
    volume_alpha: float = 0.0  # zero where the size of a window is not checked
    cycle: str | None = None
    output_embeddings: Sequence[str] = ()  # those of `features.embeddings` that are no inputs
    window_length: int = HOUR
    budget: float = 1.0  # the share of windows that may open a false case

    def section(self, name: str, **choices: tuple[Any, str]) -> dict[str, Any]:
        """Each key is given as its value and the reason for it."""
        self.reasons |= {f"{name}.{key}": why for key, (_, why) in choices.items()}
        return {key: value for key, (value, _) in choices.items()}


def share_of(alpha: float, share: float) -> float:
    """Rounded down, to be short in the policy and still within the whole."""
    product = f"{alpha * share:.9g}"  # without the float's error, which could round 0.3 to 0.299
    three_digits = Context(prec=3, rounding=ROUND_DOWN)
    return float(three_digits.create_decimal(product))
