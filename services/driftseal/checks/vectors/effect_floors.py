"""The least effect that counts in each test: the policy's, or what ordinary windows reach."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from driftseal.checks.calibration.history import ordinary_windows
from driftseal.checks.calibration.variation import ordinary_effect
from driftseal.checks.check import Arrays
from driftseal.checks.vectors.policy import VectorPolicy
from driftseal.detectors.outcome import Outcome

Test = TypeVar("Test", bound=str)


def calibration_windows(
    numbers: NDArray[np.int64], policy: VectorPolicy
) -> list[NDArray[np.bool_]]:
    """Masks of the reference's windows to test against the rest. `numbers` gives each row's."""
    return ordinary_windows(
        numbers,
        most=policy.calibration_windows or 0,
        fewest_rows=policy.minimum_live_rows,
        fewest_others=policy.minimum_reference_rows,
    )


def prepare_floors(
    alphas: Mapping[Test, float], trials: Sequence[Mapping[Test, Outcome]]
) -> Arrays:
    """The ordinary effect of each test. A trial is one reference window against the rest."""
    prepared = {}
    for test in alphas:
        outcomes = [trial[test] for trial in trials if test in trial]
        effects = [outcome.effect for outcome in outcomes]
        p_values = [outcome.p_value for outcome in outcomes]
        floor = ordinary_effect(effects, p_values, alpha=sum(alphas.values()))
        prepared[f"ordinary.{test}"] = np.array([floor])
    return prepared


def effect_floors(
    tests: Iterable[Test], minimums: Mapping[Test, float], prepared: Arrays
) -> dict[Test, float]:
    """For each test, the greater of the policy's minimum and the prepared ordinary effect."""
    floors = {}
    for test in tests:
        ordinary = prepared[f"ordinary.{test}"].item()
        floors[test] = max(minimums.get(test, 0), ordinary)
    return floors
