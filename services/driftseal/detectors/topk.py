"""Features of top-k log probabilities (AID-D-002.001-G003). Mass not returned stays unknown."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftseal.detectors.loops import compiled_when_busy

FEATURES = (
    "topk_mass",
    "missing_probability_mass",
    "conditional_topk_entropy_nats",
    "top1_top2_probability_margin",
)
# Of a feature, over the usable positions of one response
STATISTICS = ("mean", "lowest", "highest")
_MEAN, _LOWEST, _HIGHEST = range(len(STATISTICS))
_FEATURE_COUNT = len(FEATURES)
# Of a position. A clamped one is also usable.
_OUTCOMES = ("usable", "absent", "short", "padded", "invalid", "clamped")
_USABLE, _ABSENT, _SHORT, _PADDED, _INVALID, _CLAMPED = range(len(_OUTCOMES))


class Tolerances(NamedTuple):
    """The limits of a usable position, as in `[topk]`. The defaults are the standard's."""

    mass: float = 1e-6
    positive: float = 0.0
    minimum_mass: float = 0.0
    padding: float = -math.inf


class TopKSummary(NamedTuple):
    values: NDArray[np.float64]
    """By response, statistic and feature. NaN where a response has no usable position."""
    positions: dict[str, NDArray[np.int64]]
    """By outcome, how many of each response's positions had it."""


def summarise(
    logprobs: NDArray[np.float64],
    position_offsets: NDArray[np.integer],
    response_offsets: NDArray[np.integer],
    top_k: int,
    tolerances: Tolerances,
) -> TopKSummary:
    """The statistics of each response's features. The offsets are those of nested Arrow lists."""
    values = np.full((len(response_offsets) - 1, len(STATISTICS), len(FEATURES)), np.nan)
    counts = np.zeros((len(values), len(_OUTCOMES)), np.int64)
    mass, positive, minimum_mass, padding = map(float, tolerances)
    _summarise(
        _read_only(logprobs, np.float64),
        _read_only(position_offsets, np.int32),
        _read_only(response_offsets, np.int32),
        mass,
        positive,
        minimum_mass,
        padding,
        np.empty(top_k),
        values,
        counts,
    )
    return TopKSummary(values, dict(zip(_OUTCOMES, counts.T, strict=True)))


def _read_only(values: NDArray[Any], dtype: type) -> NDArray[Any]:
    """Arrow's arrays are read-only. Making all so lets one compilation serve every caller."""
    view: NDArray[Any] = np.ascontiguousarray(values, dtype).view()
    view.flags.writeable = False
    return view


def topk_features(
    logprobs: Sequence[float] | NDArray[Any], *, requested_top_k: int
) -> dict[str, Any]:
    """One position's features, under the standard's keys.

    The status is INSUFFICIENT_DATA unless there are exactly `requested_top_k` values. Raises
    `TypeError` if they are not a sequence of numbers, and `ValueError` if they are not log
    probabilities or `requested_top_k` is below 2.
    """
    if type(requested_top_k) is not int or requested_top_k < 2:
        raise ValueError("requested_top_k must be a whole number, and at least 2")
    if isinstance(logprobs, str | bytes) or not isinstance(logprobs, Sequence | np.ndarray):
        raise TypeError(f"logprobs must be a sequence of numbers, not {type(logprobs).__name__}")
    sizes = {"requested_top_k": requested_top_k, "returned_count": len(logprobs)}
    if len(logprobs) != requested_top_k:
        return {
            "control_status": "INSUFFICIENT_DATA",
            "finding_status": "UNKNOWN",
            "reason": "returned top-k population is incomplete",
            **sizes,
        }
    values = np.array([float(value) for value in logprobs])
    one_position = np.array([0, len(values)])
    one_response = np.array([0, 1])
    summary = summarise(values, one_position, one_response, requested_top_k, Tolerances())
    if not summary.positions["usable"][0]:
        raise ValueError(
            "log probabilities must be finite and at most 0, "
            "with a total mass above 0 and at most 1"
        )
    means = summary.values[0, _MEAN].tolist()
    features = {name: round(value, 8) for name, value in zip(FEATURES, means, strict=True)}
    return {"control_status": "PASS", "finding_status": "NOT_EVALUATED"} | sizes | features


@compiled_when_busy(steps=lambda logprobs, positions, *_: 2 * (len(logprobs) + len(positions)))
def _summarise(
    logprobs: NDArray[np.float64],
    positions: NDArray[np.int32],
    responses: NDArray[np.int32],
    mass_tolerance: float,
    positive_tolerance: float,
    minimum_mass: float,
    padding: float,
    top: NDArray[np.float64],
    values: NDArray[np.float64],
    counts: NDArray[np.int64],
) -> None:
    """Fills `values` and `counts`. `top` is scratch space for one position's k candidates."""
    k = len(top)
    for response in range(len(responses) - 1):
        usable = 0
        for position in range(responses[response], responses[response + 1]):
            start = positions[position]
            returned = positions[position + 1] - positions[position]

            # The k largest, by insertion: servers mostly send them sorted.
            valid = True
            for seen in range(returned):
                value = logprobs[start + seen]
                at = seen if seen < k else k
                valid &= -math.inf < value <= positive_tolerance
                while at and top[at - 1] < value:
                    if at < k:
                        top[at] = top[at - 1]
                    at -= 1
                if at < k:
                    top[at] = value
            if not valid:
                counts[response, _INVALID] += 1
                continue
            if returned < k:
                counts[response, _SHORT if returned else _ABSENT] += 1
                continue
            if top[k - 1] <= padding:
                counts[response, _PADDED] += 1
                continue

            # Weights are relative to the likeliest candidate, so a tiny mass loses no precision.
            peak = top[0] if top[0] < 0 else 0.0
            total = 1.0
            weighted_logs = 0.0
            weight = 0.0  # ends as the second candidate's
            for rank in range(k - 1, 0, -1):
                log_weight = top[rank] - peak if top[rank] < 0 else 0.0
                weight = math.exp(log_weight)
                total += weight
                weighted_logs += weight * log_weight
            first = math.exp(peak)
            mass = first * total
            if not minimum_mass < mass <= 1 + mass_tolerance:
                counts[response, _INVALID] += 1
                continue
            if top[0] > 0:
                counts[response, _CLAMPED] += 1

            missing_mass = 1 - mass if mass < 1 else 0.0
            entropy = math.log(total) - weighted_logs / total
            margin = first * (1 - weight)
            features = (mass, missing_mass, entropy, margin)
            for at in range(_FEATURE_COUNT):
                value = features[at]
                # All three start as NaN, which the first value replaces.
                so_far = values[response, _MEAN, at]
                values[response, _MEAN, at] = so_far + value if usable else value
                lowest = values[response, _LOWEST, at]
                values[response, _LOWEST, at] = lowest if lowest < value else value
                highest = values[response, _HIGHEST, at]
                values[response, _HIGHEST, at] = highest if highest > value else value
            usable += 1
        counts[response, _USABLE] += usable
        for at in range(_FEATURE_COUNT):
            values[response, _MEAN, at] /= usable
