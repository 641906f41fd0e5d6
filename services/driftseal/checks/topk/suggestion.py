"""The suggested `[topk]` section."""

import math
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftseal.checks.calibration.history import ordinary_windows, window_numbers
from driftseal.checks.calibration.variation import ordinary_effect
from driftseal.checks.draft import Draft
from driftseal.checks.topk.binding import seen_bindings
from driftseal.checks.topk.policy import TopKPolicy
from driftseal.checks.topk.sample import SERIES, ResponseSample, topk_column
from driftseal.contracts.binding import Binding
from driftseal.contracts.errors import BadInput
from driftseal.detectors.ks import ks_test

_FEWEST_RESPONSES = 30
_MOST_WINDOWS = 200
_SMALLEST_DISTANCE = 0.05
_ROUNDED = {
    "mass_tolerance": 0.005,
    "positive_tolerance": 0.0001,
}  # covers bfloat16 and four decimals


def suggest(draft: Draft) -> dict[str, Any]:
    topk = topk_column(draft.rows)
    binding = _binding(topk, draft.reasons)
    section: dict[str, Any] = {
        "top_k": _top_k(topk, binding, draft.reasons),
        "alpha": draft.alpha,
        "minimum_ks_distance": _SMALLEST_DISTANCE,
        "minimum_reference_responses": 50,
        "minimum_live_responses": _FEWEST_RESPONSES,
        "minimum_response_share": 0.0,
        "minimum_position_share": 0.0,
        "maximum_unusable_rise": 0.05,
        "mass_tolerance": 1e-6,
        "positive_tolerance": 0.0,
        "minimum_mass": 0.0,
        "padding_logprob": -9999.0,
    }
    exact, sample = (
        ResponseSample.of(topk, TopKPolicy.model_validate(section | more))
        for more in ({}, _ROUNDED)
    )
    if not sample.usable_positions:
        raise BadInput(
            f"the reference has no usable top-k log probabilities: {sample.position_counts().in_words()}. A cell must be "
            "a list of positions, each with 2 or more; for providers' responses, see `driftseal extract`"
        )
    if rounded := sample.usable_positions - exact.usable_positions:
        section |= _ROUNDED
        draft.reasons["topk.mass_tolerance"] = (
            f"The server rounds: {rounded:,} reference positions need this room."
        )
    for unit, share in (("response", sample.response_share), ("position", sample.position_share)):
        section[f"minimum_{unit}_share"] = _share_needed(share)
        draft.reasons[f"topk.minimum_{unit}_share"] = f"In the reference it is {share:.1%}."
    if (ordinary := _ordinary_distance(draft, sample)) > _SMALLEST_DISTANCE:
        section["minimum_ks_distance"] = ordinary
        draft.reasons["topk.minimum_ks_distance"] = (
            "The reference's own windows differ by up to about this much."
        )
    return section | {"binding": binding}


def _binding(topk: pa.Array, reasons: dict[str, str]) -> Binding:
    stated = {}
    for name, values in seen_bindings(topk).items():
        if len(values) > 1:
            seen = ", ".join(f"{value!r} in {count:,}" for value, count in values.items())
            raise BadInput(
                f"the reference mixes bindings: {name} is {seen} responses. A monitor has one binding"
            )
        stated[name] = next(iter(values), None)
    binding = Binding(**stated)
    if binding.unstated:
        reasons["topk.binding"] = (
            f"To publish, add what the reference does not say: {', '.join(binding.unstated)}."
        )
    return binding


def _top_k(topk: pa.Array, binding: Binding, reasons: dict[str, str]) -> int:
    lengths = topk.flatten()[1].flatten().value_lengths().to_numpy()
    usual = int(np.bincount(lengths[lengths > 1].clip(0, 1_000), minlength=3)[2:].argmax()) + 2
    if (binding.provider, binding.endpoint, binding.requested_top_k) == (
        "vllm",
        "chat",
        str(usual),
    ) and usual > 2:
        reasons["topk.top_k"] = (
            "One fewer than requested: vLLM may put the sampled token in place of the last."
        )
        return usual - 1
    reasons["topk.top_k"] = "The commonest number in the reference."
    return usual


def _share_needed(share: float) -> float:
    """Below the reference's by what chance takes from a small window, and never by more than half."""
    room = max(0.05, 3 * math.sqrt(share * (1 - share) / _FEWEST_RESPONSES))
    return float(f"{max(share - room, share / 2):.2g}")


def _ordinary_distance(draft: Draft, sample: ResponseSample) -> float:
    """Prompts change by the hour, so the reference's own windows may stray beyond chance."""
    usable = np.isfinite(sample.values[0])
    numbers = window_numbers(draft.rows)[usable]
    windows = ordinary_windows(numbers, _MOST_WINDOWS, _FEWEST_RESPONSES, _FEWEST_RESPONSES)
    if not windows:
        return 0.0
    values = sample.values[:, usable]
    order = values.argsort(axis=1)
    ordered = np.take_along_axis(values, order, axis=1)
    trials = [_against_the_rest(ordered, window[order]) for window in windows]
    distances, p_values = zip(*trials, strict=True)
    return round(ordinary_effect(distances, p_values, draft.alpha), 3)


def _against_the_rest(ordered: NDArray[np.float64], own: NDArray[np.bool_]) -> tuple[float, float]:
    """The greatest KS distance among the series, with its p-value corrected for their number."""
    tests = [
        ks_test(series[~inside], series[inside])
        for series, inside in zip(ordered, own, strict=True)
    ]
    distance, p_value = max(tests)
    return distance, min(1.0, p_value * len(SERIES))
