"""How large an effect the reference's own windows show. Real windows differ by more than sampling explains."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.special import chdtrc, stdtrit

from driftseal.checks.calibration.history import FEWEST_WINDOWS
from driftseal.checks.check import Arrays
from driftseal.contracts.policy.vectors import VectorPolicy
from driftseal.detectors.outcome import Outcome
from driftseal.detectors.samples import Indices
from driftseal.rows import layout

_MORE_THAN_SAMPLING = 0.05

Name = TypeVar("Name", bound=str)


def window_numbers(reference: pa.Table, positions: Indices) -> NDArray[np.int64]:
    known = layout.REFERENCE_WINDOW in reference.schema.names
    return reference[layout.REFERENCE_WINDOW].to_numpy()[positions] if known else np.zeros(len(positions), np.int64)


def ordinary_windows(numbers: NDArray[np.int64], policy: VectorPolicy) -> list[NDArray[np.bool_]]:
    """The rows of each window to calibrate on, spread over the reference; none if it has too few."""
    windows, sizes = np.unique(numbers, return_counts=True)
    leaves_enough = len(numbers) - sizes >= max(policy.minimum_reference_rows, len(numbers) // 2)
    windows = windows[(sizes >= policy.minimum_live_rows) & leaves_enough]
    count = min(len(windows), policy.calibration_windows or 0)
    if count < FEWEST_WINDOWS or not leaves_enough.all():
        return []
    return [numbers == window for window in windows[np.linspace(0, len(windows) - 1, count).round().astype(int)]]


def ordinary_effect(outcomes: Sequence[Outcome], alpha: float) -> float:
    """From each ordinary window against the others. It is 0 where sampling explains them, so p-values hold."""
    count = len(outcomes)
    fisher = -2 * sum(math.log(max(outcome.p_value, 1e-300)) for outcome in outcomes)
    if count < FEWEST_WINDOWS or chdtrc(2 * count, fisher) > _MORE_THAN_SAMPLING:
        return 0.0
    effects = np.array([outcome.effect for outcome in outcomes])
    bound = effects.mean() + stdtrit(count - 1, 1 - alpha) * effects.std(ddof=1) * math.sqrt(1 + 1 / count)
    return float(min(bound, (1 + effects.max()) / 2))  # few windows must not put every effect out of reach


def effect_floors(tests: Iterable[Name], minimums: Mapping[Name, float], prepared: Arrays) -> dict[Name, float]:
    """The greater of the policy's least effect and the one that ordinary windows reach."""
    return {name: max(minimums.get(name, 0), float(prepared[f"ordinary.{name}"][0])) for name in tests}
