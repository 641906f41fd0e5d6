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
# Enough for a server that rounds to bfloat16, or to four decimals
_ROUNDING_TOLERANCES = {"mass_tolerance": 0.005, "positive_tolerance": 0.0001}


def suggest(draft: Draft) -> dict[str, Any]:
    """Raises `BadInput` if the reference mixes bindings, or has no usable position."""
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
    strict = ResponseSample.of(topk, TopKPolicy.model_validate(section))
    sample = ResponseSample.of(topk, TopKPolicy.model_validate(section | _ROUNDING_TOLERANCES))
    if not sample.usable_positions:
        counts = sample.position_counts().in_words()
        raise BadInput(
            f"the reference has no usable top-k log probabilities: {counts}. "
            "A cell must be a list of positions, each with 2 or more; "
            "for providers' responses, see `driftseal extract`"
        )
    rounded = sample.usable_positions - strict.usable_positions
    if rounded:
        section |= _ROUNDING_TOLERANCES
        draft.reasons["topk.mass_tolerance"] = (
            f"The server rounds: {rounded:,} reference positions need this room."
        )
    for unit, share in (("response", sample.response_share), ("position", sample.position_share)):
        section[f"minimum_{unit}_share"] = _share_needed(share)
        draft.reasons[f"topk.minimum_{unit}_share"] = f"In the reference it is {share:.1%}."
    ordinary = _ordinary_distance(draft, sample)
    if ordinary > _SMALLEST_DISTANCE:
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
                f"the reference mixes bindings: {name} is {seen} responses. "
                "A monitor has one binding"
            )
        stated[name] = next(iter(values), None)
    binding = Binding(**stated)
    if binding.unstated:
        reasons["topk.binding"] = (
            f"To publish, add what the reference does not say: {', '.join(binding.unstated)}."
        )
    return binding


def _top_k(topk: pa.Array, binding: Binding, reasons: dict[str, str]) -> int:
    _, responses, _ = topk.flatten()
    lengths = responses.flatten().value_lengths().to_numpy()
    positions_by_length = np.bincount(lengths[lengths > 1].clip(0, 1_000), minlength=3)
    usual = 2 + int(positions_by_length[2:].argmax())
    is_vllm_chat = binding.provider == "vllm" and binding.endpoint == "chat"
    if is_vllm_chat and binding.requested_top_k == str(usual) and usual > 2:
        reasons["topk.top_k"] = (
            "One fewer than requested: vLLM may put the sampled token in place of the last."
        )
        return usual - 1
    reasons["topk.top_k"] = "The commonest number in the reference."
    return usual


def _share_needed(share: float) -> float:
    """The reference's share, less what a small window may lose by chance, but at least half."""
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


def _against_the_rest(
    ordered: NDArray[np.float64], in_window: NDArray[np.bool_]
) -> tuple[float, float]:
    """The greatest KS distance among the series, with its p-value corrected for their number."""
    tests = []
    for series, inside in zip(ordered, in_window, strict=True):
        tests.append(ks_test(series[~inside], series[inside]))
    distance, p_value = max(tests)
    return distance, min(1.0, p_value * len(SERIES))
