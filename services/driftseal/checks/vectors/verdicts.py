"""A detector's outcome, as part of a result."""

from collections.abc import Iterable

from driftseal.contracts.results import Result, measured, unmeasured
from driftseal.detectors.outcome import Outcome


def judged(outcome: Outcome, minimum_effect: float) -> Result:
    return {
        "drift": outcome.drift and outcome.effect >= minimum_effect,
        "distance": round(outcome.distance, 8),
        "p_value": float(f"{outcome.p_value:.6g}"),
        "threshold": outcome.threshold,
        "effect": round(outcome.effect, 6),
        "minimum_effect": round(minimum_effect, 6),
        "rows_left_out": outcome.left_out,
    }


def status(drifted: Iterable[str], doubt: str | None) -> Result:
    return unmeasured("INSUFFICIENT_DATA", doubt, drifted) if doubt else measured(drifted)
