"""Features of top-k log probabilities (AID-D-002.001-G003). Mass that was not returned stays unknown."""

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
STATISTICS = (
    "mean",
    "lowest",
    "highest",
)  # of a feature, over the usable positions of one response
_OUTCOMES = (
    "usable",
    "absent",
    "short",
    "padded",
    "invalid",
    "clamped",
)  # a clamped position is also usable
_USABLE, _ABSENT, _SHORT, _PADDED, _INVALID, _CLAMPED = range(len(_OUTCOMES))


class Tolerances(NamedTuple):
    """The defaults are the standard's."""

    mass: float = 1e-6
    positive: float = 0.0
    minimum_mass: float = 0.0
    padding: float = -math.inf


class Summary(NamedTuple):
    values: NDArray[
        np.float64
    ]  # by response, statistic and feature; NaN where a response has no usable position
    positions: dict[str, NDArray[np.int64]]  # how many of each response have each outcome


def summarise(
    logprobs: NDArray[np.float64],
    position_offsets: NDArray[np.integer],
    response_offsets: NDArray[np.integer],
    top_k: int,
    tolerances: Tolerances,
) -> Summary:
    """The statistics of each response's features. The offsets are those of nested Arrow lists."""
    values = np.full((len(response_offsets) - 1, len(STATISTICS), len(FEATURES)), np.nan)
    counts = np.zeros((len(values), len(_OUTCOMES)), np.int64)
    arrays: list[NDArray[Any]] = [np.ascontiguousarray(logprobs, np.float64).view()]
    arrays += [
        np.ascontiguousarray(offsets, np.int32).view()
        for offsets in (position_offsets, response_offsets)
    ]
    for array in arrays:
        array.flags.writeable = False  # as Arrow's are, so that one compilation serves every caller
    mass, positive, minimum_mass, padding = map(float, tolerances)
    _summarise(
        arrays[0],
        arrays[1],
        arrays[2],
        mass,
        positive,
        minimum_mass,
        padding,
        np.empty(top_k),
        values,
        counts,
    )
    return Summary(values, dict(zip(_OUTCOMES, counts.T, strict=True)))


def topk_features(
    logprobs: Sequence[float] | NDArray[Any], *, requested_top_k: int
) -> dict[str, Any]:
    """One position's features, with the standard's keys, values and errors."""
    if type(requested_top_k) is not int or requested_top_k < 2:
        raise ValueError("requested_top_k must be a whole number, and at least 2")
    if isinstance(logprobs, str | bytes) or not isinstance(logprobs, Sequence | np.ndarray):
        raise TypeError(f"logprobs must be a sequence of numbers, not {type(logprobs).__name__}")
    sizes = {"requested_top_k": requested_top_k, "returned_count": len(logprobs)}
    if len(logprobs) != requested_top_k:
        reason = "returned top-k population is incomplete"
        return {
            "control_status": "INSUFFICIENT_DATA",
            "finding_status": "UNKNOWN",
            "reason": reason,
        } | sizes
    values = np.array([float(value) for value in logprobs])
    summary = summarise(
        values, np.array([0, len(values)]), np.array([0, 1]), requested_top_k, Tolerances()
    )
    if not summary.positions["usable"][0]:
        raise ValueError(
            "log probabilities must be finite and at most 0, with a total mass above 0 and at most 1"
        )
    features = {
        name: round(value, 8)
        for name, value in zip(FEATURES, summary.values[0, 0].tolist(), strict=True)
    }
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
    k = len(top)
    for response in range(len(responses) - 1):
        usable = 0
        for position in range(responses[response], responses[response + 1]):
            start, returned = positions[position], positions[position + 1] - positions[position]

            # The k largest, by insertion: servers mostly send them sorted.
            valid = True
            for seen in range(returned):
                value, at = logprobs[start + seen], seen if seen < k else k
                valid &= -math.inf < value <= positive_tolerance
                while at and top[at - 1] < value:
                    if at < k:
                        top[at] = top[at - 1]
                    at -= 1
                if at < k:
                    top[at] = value
            if not valid or returned < k or top[k - 1] <= padding:
                counts[
                    response,
                    _INVALID
                    if not valid
                    else _PADDED
                    if returned >= k
                    else _SHORT
                    if returned
                    else _ABSENT,
                ] += 1
                continue

            # Weights are relative to the likeliest candidate, which keeps the entropy exact when the mass is tiny.
            peak = top[0] if top[0] < 0 else 0.0
            total, weighted, second = 1.0, 0.0, 0.0
            for rank in range(k - 1, 0, -1):
                gap = top[rank] - peak if top[rank] < 0 else 0.0
                second = math.exp(gap)
                total += second
                weighted += second * gap
            first = math.exp(peak)
            mass = first * total
            if not minimum_mass < mass <= 1 + mass_tolerance:
                counts[response, _INVALID] += 1
                continue
            counts[response, _CLAMPED] += top[0] > 0
            features = (
                mass,
                1 - mass if mass < 1 else 0.0,
                math.log(total) - weighted / total,
                first * (1 - second),
            )
            for at in range(4):
                value = features[at]
                values[response, 0, at] = values[response, 0, at] + value if usable else value
                values[response, 1, at] = (
                    values[response, 1, at] if values[response, 1, at] < value else value
                )
                values[response, 2, at] = (
                    values[response, 2, at] if values[response, 2, at] > value else value
                )
            usable += 1
        counts[response, _USABLE] += usable
        for at in range(4):
            values[response, 0, at] /= usable
