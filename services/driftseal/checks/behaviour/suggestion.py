"""The suggested `[behaviour]` section."""

from collections import Counter
from typing import Any, get_args

import numpy as np
import pyarrow as pa

from driftseal.checks.behaviour.policy import MOST_BINDINGS, Quantity
from driftseal.checks.behaviour.traffic import (
    by_binding,
    relies_on_requests,
    responses_of,
    served,
    without_aliases,
)
from driftseal.checks.draft import Draft, share_of
from driftseal.contracts.errors import BadInput
from driftseal.contracts.names import MISSING
from driftseal_client.llm.behaviour import PREFIX

_FEWEST_IN_REFERENCE = 30
_FEWEST_IN_WINDOW = 20
_SHARE_OF_OWN_BINDING = 0.1  # rarer settings would seldom have enough responses in a window


def suggest(draft: Draft) -> dict[str, Any]:
    """Raises `BadInput` if no response of the reference was served, or by too many models."""
    responses = responses_of(draft.rows)
    if not relies_on_requests(responses):
        responses = without_aliases(responses)
    responses = served(responses)
    if not responses.num_rows:
        raise BadInput("the reference has no response that a model served, in a form that is known")
    quantities = [name for name in get_args(Quantity) if _is_given(responses, name)]
    section = draft.section(
        "behaviour",
        bindings=(_bindings(responses), "Those of the reference. Delete any that you reject."),
        quantities=(quantities, "Those that the reference has."),
        alpha=(share_of(draft.alpha, 1), "This check's share of the window's alpha."),
        minimum_effect=(0.05, "About a share that rises from 1% to 3%, or from 30% to 36%."),
        minimum_time_ratio=(1.5, "Load alone often changes a provider's speed by less."),
        minimum_time_change=(0.1, "About the least that a person notices."),
        minimum_reference_responses=(_FEWEST_IN_REFERENCE, "Fewer say too little."),
        minimum_live_responses=(_FEWEST_IN_WINDOW, "Fewer could hide all but the worst faults."),
        minimum_compared_share=(0.8, "A fallback that is seldom used need not fill each window."),
        maximum_stray_share=(0.1, "One caller's experiment is no change of the route."),
    )
    if draft.calibration:
        draft.reasons["behaviour.calibration.on"] = draft.reasons["calibration"]
    return section | {"calibration": draft.calibration}


def _is_given(responses: pa.Table, quantity: str) -> bool:
    return bool(np.isfinite(responses[f"{PREFIX}.{quantity}"].to_numpy()).any())


def _bindings(responses: pa.Table) -> list[dict[str, str]]:
    """Each model's common settings, and one more binding for the rest, if they are many."""
    sizes = {binding: len(rows) for binding, rows in by_binding(responses).items()}
    least = max(_FEWEST_IN_REFERENCE, _SHARE_OF_OWN_BINDING * responses.num_rows)
    common = []
    rest: Counter[str] = Counter()
    for model, sampling in sorted(sizes, key=lambda each: (-sizes[each], each[0], each[1] or "")):
        size = sizes[model, sampling]
        if sampling and size >= least:
            common.append({"model": model, "sampling": sampling})
        else:
            rest[model] += size
    listed = {binding["model"] for binding in common}
    if len(listed | rest.keys()) > 1 and rest[MISSING] < least:
        del rest[MISSING]  # such as prompts that a filter stopped
    others = [model for model in rest if model not in listed or rest[model] >= least / 2]
    bindings = [*common, *({"model": model} for model in others)]
    if len(bindings) > MOST_BINDINGS:
        raise BadInput(f"the reference has more than {MOST_BINDINGS} models: split the route")
    return bindings
