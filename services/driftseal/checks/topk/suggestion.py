"""The suggested `[topk]` section."""

import math
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from driftseal.checks.calibration.history import ordinary_windows, window_numbers
from driftseal.checks.calibration.variation import ordinary_effect
from driftseal.checks.draft import Draft
from driftseal.checks.topk.binding import BindingAudit, is_same_model
from driftseal.checks.topk.policy import MOST_BINDINGS, TopKPolicy
from driftseal.checks.topk.sample import SERIES, ResponseSample, topk_column
from driftseal.contracts.binding import BINDING_FIELDS, Binding
from driftseal.contracts.errors import BadInput
from driftseal.detectors.ks import ks_test
from driftseal.rows.topk import binding_fields

_FEWEST_RESPONSES = 30
_FEWEST_IN_REFERENCE = 50
_SHARE_OF_OWN_BINDING = 0.1  # rarer settings would seldom have enough responses in a window
_MOST_WINDOWS = 200
_SMALLEST_DISTANCE = 0.05
# Enough for a server that rounds to bfloat16, or to four decimals
_ROUNDING_TOLERANCES = {"mass_tolerance": 0.005, "positive_tolerance": 0.0001}


def suggest(draft: Draft) -> dict[str, Any]:
    """Raises `BadInput` if the reference has too many bindings, or no usable position."""
    topk = topk_column(draft.rows)
    bindings, other_models = _bindings(topk, draft.reasons)
    section: dict[str, Any] = {
        "top_k": _top_k(topk, bindings, draft.reasons),
        "alpha": draft.alpha,
        "minimum_ks_distance": _SMALLEST_DISTANCE,
        "minimum_reference_responses": _FEWEST_IN_REFERENCE,
        "minimum_live_responses": _FEWEST_RESPONSES,
        "minimum_response_share": 0.0,
        "minimum_position_share": 0.0,
        "maximum_unusable_rise": 0.05,
        "mass_tolerance": 1e-6,
        "positive_tolerance": 0.0,
        "minimum_mass": 0.0,
        "padding_logprob": -9999.0,
        "minimum_compared_share": 0.8,
        "models_without_logprobs": other_models or None,
        "further_bindings": bindings[1:] or None,
        "binding": bindings[0],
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
    return section | _of_each_binding(draft, TopKPolicy.model_validate(section))


def _of_each_binding(draft: Draft, policy: TopKPolicy) -> dict[str, Any]:
    """The limits that leave room for every binding with enough reference responses."""
    topk = topk_column(draft.rows)
    audit = BindingAudit(policy, topk)
    masks = [audit.members(at) for at in range(len(policy.bindings))]
    masks = [mask for mask in masks if mask.sum() >= _FEWEST_IN_REFERENCE] or masks[:1]
    samples = [ResponseSample.of(topk.filter(mask), policy) for mask in masks]
    shares = {
        "response": min(sample.response_share for sample in samples),
        "position": min(sample.position_share for sample in samples),
    }
    section = {}
    for unit, share in shares.items():
        section[f"minimum_{unit}_share"] = _share_needed(share)
        draft.reasons[f"topk.minimum_{unit}_share"] = f"In the reference it is {share:.1%}."
    windows = window_numbers(draft.rows)
    ordinary = max(
        _ordinary_distance(windows[mask], sample, draft.alpha)
        for mask, sample in zip(masks, samples, strict=True)
    )
    if ordinary > _SMALLEST_DISTANCE:
        section["minimum_ks_distance"] = ordinary
        draft.reasons["topk.minimum_ks_distance"] = (
            "The reference's own windows differ by up to about this much."
        )
    return section


def _bindings(topk: pa.Array, reasons: dict[str, str]) -> tuple[list[Binding], list[str]]:
    """Those to approve, the commonest first, and the models that give no log probabilities."""
    stated, positions, _ = topk.flatten()
    fields = pa.table(binding_fields(stated))
    with_numbers = fields.filter(pc.greater(positions.value_lengths(), 0))
    counted = with_numbers.group_by(BINDING_FIELDS).aggregate([([], "count_all")])
    order = [("count_all", "descending"), *((name, "ascending") for name in BINDING_FIELDS)]
    least = max(_FEWEST_IN_REFERENCE, _SHARE_OF_OWN_BINDING * len(with_numbers))
    bindings: list[Binding] = []
    for values in counted.sort_by(order).to_pylist():
        is_common = values.pop("count_all") >= least
        binding = Binding(**values)
        # A model that the reference shows is approved, however rare. Rare settings are strays.
        if is_common or not any(is_same_model(binding, other) for other in bindings):
            bindings.append(binding)
    if len(bindings) > MOST_BINDINGS:
        raise BadInput(f"the reference has more than {MOST_BINDINGS} bindings: split the route")
    unstated = dict.fromkeys(name for binding in bindings for name in binding.unstated)
    if unstated:
        reasons["topk.binding"] = (
            f"To publish, add what the reference does not say: {', '.join(unstated)}."
        )
    models = set(pc.unique(fields["model"].drop_null()).to_pylist())
    return bindings or [Binding()], sorted(models - {binding.model for binding in bindings})


def _top_k(topk: pa.Array, bindings: list[Binding], reasons: dict[str, str]) -> int:
    _, responses, _ = topk.flatten()
    lengths = responses.flatten().value_lengths().to_numpy()
    positions_by_length = np.bincount(lengths[lengths > 1].clip(0, 1_000), minlength=3)
    usual = 2 + int(positions_by_length[2:].argmax())
    requested = [each.requested_top_k or "" for each in bindings]
    usual = min([usual, *(max(2, int(count)) for count in requested if count.isdecimal())])
    routes = {(each.provider, each.endpoint, each.requested_top_k) for each in bindings}
    if ("vllm", "chat", str(usual)) in routes and usual > 2:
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


def _ordinary_distance(numbers: NDArray[np.int64], sample: ResponseSample, alpha: float) -> float:
    """Prompts change by the hour, so the reference's own windows may stray beyond chance."""
    usable = np.isfinite(sample.values[0])
    windows = ordinary_windows(numbers[usable], _MOST_WINDOWS, _FEWEST_RESPONSES, _FEWEST_RESPONSES)
    if not windows:
        return 0.0
    values = sample.values[:, usable]
    order = values.argsort(axis=1)
    ordered = np.take_along_axis(values, order, axis=1)
    trials = [_against_the_rest(ordered, window[order]) for window in windows]
    distances, p_values = zip(*trials, strict=True)
    return round(ordinary_effect(distances, p_values, alpha), 3)


def _against_the_rest(
    ordered: NDArray[np.float64], in_window: NDArray[np.bool_]
) -> tuple[float, float]:
    """The greatest KS distance among the series, with its p-value corrected for their number."""
    tests = []
    for series, inside in zip(ordered, in_window, strict=True):
        tests.append(ks_test(series[~inside], series[inside]))
    distance, p_value = max(tests)
    return distance, min(1.0, p_value * len(SERIES))
