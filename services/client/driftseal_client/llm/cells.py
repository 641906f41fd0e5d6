"""The envelope's `topk` field, which holds numbers and known names and nothing else."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

from driftseal_client.llm.binding import BINDING_FIELDS, USUAL_BINDING, declare
from driftseal_client.llm.fields import number
from driftseal_client.rows.values import spell

REASONS = (
    "absent",
    "tool_call",
    "refusal",
    "interrupted",
    "short",
    "padded",
    "invalid",
    "over_limit",
)


class Cell(dict[str, Any]):
    """One that was made here, and so needs neither a copy nor a search for text."""


def as_cell(given: Any, declared: dict[str, str]) -> Cell:
    """From a caller's positions, or a mapping that holds them. It shares no memory with them."""
    if isinstance(given, Cell):
        return given
    if not isinstance(given, Mapping):
        binding = USUAL_BINDING | declared if declared else {}
        return Cell(binding=binding, positions=_numbers(given))
    return Cell(
        binding=_known_fields(dict(given.get("binding") or ())),
        positions=_numbers(given["positions"]),
        unusable=_known_reasons(dict(given.get("unusable") or ())),
    )


def _numbers(positions: Any) -> list[list[float]]:
    try:
        if hasattr(positions, "tolist"):
            positions = positions.tolist()
        return [[] if values is None else list(map(number, values)) for values in positions]
    except TypeError:
        return [[math.nan]]


def _known_fields(binding: dict[Any, Any]) -> dict[str, str]:
    return declare({name: spell(binding.get(name)) for name in BINDING_FIELDS})


def _known_reasons(unusable: dict[Any, Any]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for reason, count in unusable.items():
        if math.isfinite(number(count)):
            counts[reason if reason in REASONS else "invalid"] += int(count)
    return counts
