"""The sections, put together under one alpha."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa

from driftseal.checks.calibration.history import FEWEST_WINDOWS
from driftseal.contracts import limits
from driftseal.contracts.errors import BadInput
from driftseal.contracts.policy import Policy
from driftseal.contracts.policy.columns import Columns
from driftseal.contracts.policy.window import WindowPolicy, known_zone
from driftseal.contracts.time import parse_duration
from driftseal.report.spelling import listed
from driftseal.rows import layout
from driftseal.rows.frame import Frame
from driftseal.rows.layout import Layout
from driftseal.rows.times import zone_of
from driftseal.workbench.reference import number_windows, reference_rows
from driftseal.workbench.suggest import history, operations
from driftseal.workbench.suggest.columns import find_columns
from driftseal.workbench.suggest.draft import Draft, share_of
from driftseal.workbench.suggest.kinds import A_DATE_PART
from driftseal.workbench.suggest.selection import Features, select_features
from driftseal.workbench.suggest.vocabulary import seen_values

_ALPHA = 0.01
_VOLUME_SHARE = 0.05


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
    cycle: str | None = None
    features: Layout | None = None  # those of a running monitor, which a new baseline must keep
    zone: str | None = None

    def require_sound(self, reference: Frame) -> None:
        if self.alpha is not None and not (isinstance(self.alpha, Real) and 0 < self.alpha < 1):
            shown = self.alpha if isinstance(self.alpha, Real) else f"the {type(self.alpha).__name__} {self.alpha!r}"
            raise BadInput(f"alpha must be between 0 and 1, not {shown}")
        if self.cycle not in (None, "1d", "1w"):
            raise BadInput(f'cycle must be "1d" or "1w", not {self.cycle!r}')
        try:
            if self.window is not None and not parse_duration(self.window):
                raise ValueError("it must be longer than zero")
        except ValueError as error:
            raise BadInput(f"window: {error}") from None
        if self.zone is not None:
            try:
                known_zone(self.zone)
            except ValueError as error:
                raise BadInput(f"zone: {error}") from None
        for name in (*self.segments, *self.exclude):
            if not any(column.startswith(f"{name}.") for column in reference.names):
                reference.require(name)


@dataclass(frozen=True)
class Suggestion:
    policy: Policy
    reasons: dict[str, str]  # by dotted key
    left_out: dict[str, str]  # columns, each with why
    notes: list[str]  # what the user should hear at once


def suggest(frames: list[Frame], wishes: Wishes) -> Suggestion:
    if not (frames := [frame for frame in frames if frame.count]):
        raise BadInput("the reference has no rows")
    wishes.require_sound(frames[0])
    columns, notes = find_columns(frames, wishes.columns, {*wishes.exclude, *wishes.segments})
    found = _features(frames, wishes, columns)
    if found.texts:
        notes.append(f"Of the free text in {listed(found.texts, 10)}, only the length is watched.")
    features = Layout(tuple(found.numeric), (*found.categorical, *wishes.segments))
    checks = _checks(features, columns, found)

    rows = reference_rows(frames, features, columns, None)
    length = _length(rows, wishes)
    rows = number_windows(rows, parse_duration(length[0]))
    segments = {name: seen_values(rows[layout.categorical(name)], limits.SEGMENTS + 1) for name in wishes.segments}
    if sum(map(len, segments.values())) > limits.SEGMENTS:
        raise BadInput(f"segments: {', '.join(segments)} would give more than {limits.SEGMENTS:,} values")
    windows = len(np.unique(rows[layout.REFERENCE_WINDOW])) if layout.REFERENCE_WINDOW in rows.schema.names else 0
    if wishes.cycle and (windows < FEWEST_WINDOWS or not columns.time):
        raise BadInput(f"a cycle needs a reference with a time column and at least {FEWEST_WINDOWS} windows")

    alpha = wishes.alpha or _ALPHA
    # One file that is checked against another is no window, so its size says nothing.
    has_volume = windows >= FEWEST_WINDOWS and bool(len(frames) > 1 or wishes.window or wishes.monitor)
    volume_share = _VOLUME_SHARE if has_volume else 0
    parts = len(checks) * (1 + sum(map(len, segments.values())))
    draft = Draft(rows, features, alpha * (1 - volume_share) / parts, notes=notes)
    zone = wishes.zone or (columns.time and zone_of(frames[0].column(columns.time, "times")))
    window = WindowPolicy.model_validate(operations.window(draft, length, wishes.clock) | {"zone": zone or None})
    if {"input", "output"} & set(checks):
        history.choose_calibration(draft, alpha, window, wishes.cycle, A_DATE_PART in found.left_out.values())
    content: dict[str, Any] = {
        "monitor": wishes.monitor,
        "columns": columns,
        "segments": segments,
        "window": window,
        "coverage": operations.coverage(draft, share_of(alpha, volume_share), wishes.cycle),
        "alarm": operations.alarm(draft, alpha),
        "severity": operations.severity(draft),
    }
    content |= {name: import_module(f"{__package__}.{name}").suggest(draft) for name in checks}
    return Suggestion(Policy.parse(content), draft.reasons, found.left_out, draft.notes)


def _features(frames: list[Frame], wishes: Wishes, columns: Columns) -> Features:
    taken = {*columns.model_dump(exclude_none=True).values(), *wishes.exclude, *wishes.segments}
    if frames[0].is_array and columns.embedding:  # then its columns are the vectors' dimensions
        return Features()
    if not (given := wishes.features):
        return select_features(frames, taken, columns.time)
    numeric, categorical = ([name for name in kind if name not in taken] for kind in (given.numeric, given.categorical))
    return Features(numeric, categorical)


def _checks(features: Layout, columns: Columns, found: Features) -> list[str]:
    applies = {
        "input": features.numeric or features.categorical,
        "output": columns.output or columns.score or columns.probabilities,
        "topk": columns.logprobs,
        "embedding": columns.embedding,
        "ood": columns.embedding,
    }
    if not (checks := [name for name, source in applies.items() if source]):
        why = "; ".join(f"{name}: {reason}" for name, reason in found.left_out.items())
        raise BadInput(f"the reference has no column to check{why and f' ({why})'}")
    return checks


def _length(rows: pa.Table, wishes: Wishes) -> tuple[str, str]:
    if wishes.window:
        return wishes.window, "As asked."
    if layout.EVENT_TIME not in rows.schema.names:
        return history.LENGTHS[0], "The reference has no times. Set a length in which a window has enough rows."
    length = history.window_length(layout.event_times(rows))
    return length, "The shortest that the reference's times allow, and in which it usually has enough rows."
