import math
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftseal.checks.topk.binding import seen_bindings
from driftseal.checks.topk.sample import SERIES, Sample, topk_column
from driftseal.contracts.errors import BadInput
from driftseal.contracts.policy.topk import Binding, TopKPolicy
from driftseal.detectors.ks import ks_test
from driftseal.rows import layout
from driftseal.workbench.suggest.draft import Draft

_FEWEST_RESPONSES = 30
_FEWEST_WINDOWS = 5
_SMALLEST_DISTANCE = 0.05
_ROUNDED = {"mass_tolerance": 0.005, "positive_tolerance": 0.0001}  # covers bfloat16 and four decimals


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
    exact, sample = (Sample.of(topk, TopKPolicy.model_validate(section | more)) for more in ({}, _ROUNDED))
    if not sample.usable_positions:
        raise BadInput(
            f"the reference has no usable top-k log probabilities: {sample.explain_positions()}. A cell must be "
            "a list of positions, each with 2 or more; for providers' responses, see `driftseal extract`"
        )
    if rounded := sample.usable_positions - exact.usable_positions:
        section |= _ROUNDED
        draft.reasons["topk.mass_tolerance"] = f"The server rounds: {rounded:,} reference positions need this room."
    for unit, share in (("response", sample.response_share), ("position", sample.position_share)):
        section[f"minimum_{unit}_share"] = _share_needed(share)
        draft.reasons[f"topk.minimum_{unit}_share"] = f"In the reference it is {share:.1%}."
    if (ordinary := _ordinary_distance(draft, sample)) > _SMALLEST_DISTANCE:
        section["minimum_ks_distance"] = ordinary
        draft.reasons["topk.minimum_ks_distance"] = "The reference's own windows differ by up to about this much."
    return section | {"binding": binding}


def _binding(topk: pa.Array, reasons: dict[str, str]) -> Binding:
    stated = {}
    for name, values in seen_bindings(topk).items():
        if len(values) > 1:
            seen = ", ".join(f"{value!r} in {count:,}" for value, count in values.items())
            raise BadInput(f"the reference mixes bindings: {name} is {seen} responses. A monitor has one binding")
        stated[name] = next(iter(values), None)
    binding = Binding(**stated)
    if binding.unstated:
        reasons["topk.binding"] = f"To publish, add what the reference does not say: {', '.join(binding.unstated)}."
    return binding


def _top_k(topk: pa.Array, binding: Binding, reasons: dict[str, str]) -> int:
    lengths = topk.flatten()[1].flatten().value_lengths().to_numpy()
    usual = int(np.bincount(lengths[lengths > 1].clip(0, 1_000), minlength=3)[2:].argmax()) + 2
    if (binding.provider, binding.endpoint, binding.requested_top_k) == ("vllm", "chat", str(usual)) and usual > 2:
        reasons["topk.top_k"] = "One fewer than requested: vLLM may put the sampled token in place of the last."
        return usual - 1
    reasons["topk.top_k"] = "The commonest number in the reference."
    return usual


def _share_needed(share: float) -> float:
    """Below the reference's by what chance takes from a small window, and never by more than half."""
    room = max(0.05, 3 * math.sqrt(share * (1 - share) / _FEWEST_RESPONSES))
    return float(f"{max(share - room, share / 2):.2g}")


def _ordinary_distance(draft: Draft, sample: Sample) -> float:
    """Prompts change by the hour. How far the reference's own windows stray, where that is more than chance."""
    if layout.REFERENCE_WINDOW not in draft.rows.schema.names:
        return 0.0
    usable = np.isfinite(sample.values[0])
    windows, values = draft.rows[layout.REFERENCE_WINDOW].to_numpy()[usable], sample.values[:, usable]
    numbers, sizes = np.unique(windows, return_counts=True)
    if len(numbers := numbers[sizes >= _FEWEST_RESPONSES]) < _FEWEST_WINDOWS:
        return 0.0
    from scipy.stats import t

    order = values.argsort(axis=1)
    ordered, owners = np.take_along_axis(values, order, axis=1), windows[order]
    chosen = numbers[:: -(-len(numbers) // 200)]
    distances, p_values = np.array([_against_the_rest(ordered, owners == number) for number in chosen]).T
    if p_values.min() * len(SERIES) * len(chosen) > 0.05:
        return 0.0
    reach = t.isf(draft.alpha, len(chosen) - 1) * math.sqrt(1 + 1 / len(chosen))
    return round(min(0.9, float(distances.mean() + reach * distances.std(ddof=1))), 3)


def _against_the_rest(ordered: NDArray[np.float64], own: NDArray[np.bool_]) -> tuple[float, float]:
    return max(ks_test(values[~inside], values[inside]) for values, inside in zip(ordered, own, strict=True))
