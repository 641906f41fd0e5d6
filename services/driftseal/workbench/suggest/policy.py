"""The sections, put together under one alpha."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from driftseal.contracts.errors import BadInput
from driftseal.contracts.policy import Policy
from driftseal.contracts.time import parse_duration
from driftseal.rows import layout
from driftseal.rows.frame import Frame
from driftseal.rows.layout import Layout
from driftseal.workbench.reference import reference_rows
from driftseal.workbench.suggest.columns import name_columns, sort_features
from driftseal.workbench.suggest.draft import Draft
from driftseal.workbench.suggest.vocabulary import seen_values

_ALPHA = 0.01
_WINDOW = "1h"


@dataclass(frozen=True)
class Wishes:
    """What the user said. The rest is worked out from the reference."""

    monitor: str | None = None
    window: str | None = None
    clock: str = "wall"
    segments: Sequence[str] = ()
    exclude: Sequence[str] = ()
    alpha: float | None = None
    columns: Mapping[str, str | None] = field(default_factory=dict)


@dataclass(frozen=True)
class Suggestion:
    policy: Policy
    reasons: dict[str, str]  # by dotted key
    left_out: dict[str, str]  # columns, each with why


def suggest(frames: list[Frame], wishes: Wishes) -> Suggestion:
    alpha, length = _ALPHA if wishes.alpha is None else wishes.alpha, wishes.window or _WINDOW
    if not 0 < alpha < 1:
        raise BadInput(f"alpha must be between 0 and 1, not {alpha}")
    try:
        window_length = parse_duration(length)
    except ValueError as error:
        raise BadInput(f"window: {error}") from None
    for name in (*wishes.segments, *wishes.exclude):
        frames[0].require(name)

    columns = name_columns(frames[0], wishes.columns)
    found = sort_features(frames, {*columns.model_dump(exclude_none=True).values(), *wishes.exclude, *wishes.segments})
    features = Layout(tuple(found.numeric), (*found.categorical, *wishes.segments))
    rows = reference_rows(frames, features, columns, window_length)
    segments = {name: seen_values(rows[layout.categorical(name)]) for name in wishes.segments}

    applies = {
        "input": features.numeric or features.categorical,
        "output": columns.output,
        "topk": columns.logprobs,
        "embedding": columns.embedding,
        "ood": columns.embedding,
    }
    if not (checks := [name for name, source in applies.items() if source]):
        why = "; ".join(f"{name}: {reason}" for name, reason in found.left_out.items())
        raise BadInput(f"the reference has no column to check{why and f' ({why})'}")
    draft = Draft(rows, features, alpha / len(checks) / (1 + sum(map(len, segments.values()))))
    content: dict[str, Any] = {
        "monitor": wishes.monitor,
        "columns": columns,
        "segments": segments,
        "window": _window(length, wishes.clock),
        "coverage": _coverage(),
    }
    content |= {name: import_module(f"{__package__}.{name}").suggest(draft) for name in checks}
    return Suggestion(Policy.parse(content), draft.reasons, found.left_out)


def _window(length: str, clock: str) -> dict[str, Any]:
    return {
        "length": length,
        "clock": clock,
        "grace": "30s",
        "producer_timeout": "2m",
        "late_limit": "1h",
        "maximum_revisions": 5,
        "maximum_future": "5m",
        "overdue_after": "5m",
    }


def _coverage() -> dict[str, Any]:
    return {
        "minimum_row_share": 0.99,
        "minimum_producer_share": 0.95,
        "minimum_segmented_share": 0.0,
        "accept_unattested": True,
    }
