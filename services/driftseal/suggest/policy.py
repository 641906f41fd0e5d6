"""The sections, put together under one alpha."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa

from driftseal.checks.calibration.history import FEWEST_WINDOWS
from driftseal.checks.draft import Draft, share_of
from driftseal.checks.features.vocabulary import seen_values
from driftseal.contracts import limits
from driftseal.contracts.columns import Columns
from driftseal.contracts.errors import BadInput
from driftseal.contracts.names import COVERAGE
from driftseal.contracts.spelling import listed
from driftseal.contracts.time import parse_duration
from driftseal.contracts.window_policy import WindowPolicy, known_zone
from driftseal.policy import CHECKS, Policy
from driftseal.rows import layout
from driftseal.rows.frame import Frame
from driftseal.rows.layout import Layout
from driftseal.rows.reference import number_windows, reference_rows
from driftseal.rows.times import zone_of
from driftseal.suggest import history, operations
from driftseal.suggest.columns import find_columns
from driftseal.suggest.kinds import A_DATE_PART
from driftseal.suggest.selection import Features, select_features

_ALPHA = 0.01
_VOLUME_SHARE = 0.05


@dataclass(frozen=True)
class Options:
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
            shown = (
                self.alpha
                if isinstance(self.alpha, Real)
                else f"the {type(self.alpha).__name__} {self.alpha!r}"
            )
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


def suggest(frames: list[Frame], options: Options) -> Suggestion:
    if not (frames := [frame for frame in frames if frame.count]):
        raise BadInput("the reference has no rows")
    options.require_sound(frames[0])
    columns, notes = find_columns(frames, options.columns, {*options.exclude, *options.segments})
    found = _features(frames, options, columns)
    if found.texts:
        notes.append(f"Of the free text in {listed(found.texts, 10)}, only the length is watched.")
    features = Layout(tuple(found.numeric), (*found.categorical, *options.segments))
    checks = _checks(features, columns, found)

    rows = reference_rows(frames, features, columns, None)
    length = _length(rows, options)
    rows = number_windows(rows, parse_duration(length[0]))
    segments = {
        name: seen_values(rows[layout.categorical(name)], limits.SEGMENTS + 1)
        for name in options.segments
    }
    if sum(map(len, segments.values())) > limits.SEGMENTS:
        raise BadInput(
            f"segments: {', '.join(segments)} would give more than {limits.SEGMENTS:,} values"
        )
    windows = (
        len(np.unique(rows[layout.REFERENCE_WINDOW]))
        if layout.REFERENCE_WINDOW in rows.schema.names
        else 0
    )
    if options.cycle and (windows < FEWEST_WINDOWS or not columns.time):
        raise BadInput(
            f"a cycle needs a reference with a time column and at least {FEWEST_WINDOWS} windows"
        )

    alpha = options.alpha or _ALPHA
    # One file that is checked against another is no window, so its size says nothing.
    has_volume = windows >= FEWEST_WINDOWS and bool(
        len(frames) > 1 or options.window or options.monitor
    )
    volume_share = _VOLUME_SHARE if has_volume else 0
    # Coverage has the volume's share, and the other checks divide the rest.
    parts = (len(checks) - 1) * (1 + sum(map(len, segments.values())))
    draft = Draft(rows, features, alpha * (1 - volume_share) / parts, notes=notes)
    draft.volume_alpha = share_of(alpha, volume_share)
    draft.cycle = options.cycle
    zone = options.zone or (columns.time and zone_of(frames[0].column(columns.time, "times")))
    window = WindowPolicy.model_validate(
        operations.window(draft, length, options.clock) | {"zone": zone or None}
    )
    if {"input", "output"} & set(checks):
        history.choose_calibration(
            draft, alpha, window, options.cycle, A_DATE_PART in found.left_out.values()
        )
    content: dict[str, Any] = {
        "monitor": options.monitor,
        "columns": columns,
        "segments": segments,
        "window": window,
        "alarm": operations.alarm(draft, alpha),
        "severity": operations.severity(draft),
    }
    content |= {name: CHECKS[name].load().suggest(draft) for name in checks}
    return Suggestion(Policy.parse(content), draft.reasons, found.left_out, draft.notes)


def _features(frames: list[Frame], options: Options, columns: Columns) -> Features:
    taken = {*columns.model_dump(exclude_none=True).values(), *options.exclude, *options.segments}
    if frames[0].is_array and columns.embedding:  # then its columns are the vectors' dimensions
        return Features()
    if not (given := options.features):
        return select_features(frames, taken, columns.time)
    numeric, categorical = (
        [name for name in kind if name not in taken] for kind in (given.numeric, given.categorical)
    )
    return Features(numeric, categorical)


def _checks(features: Layout, columns: Columns, found: Features) -> list[str]:
    checks = [name for name, check in CHECKS.items() if check.is_suggested(features, columns)]
    if checks == [COVERAGE]:
        why = "; ".join(f"{name}: {reason}" for name, reason in found.left_out.items())
        raise BadInput(f"the reference has no column to check{why and f' ({why})'}")
    return checks


def _length(rows: pa.Table, options: Options) -> tuple[str, str]:
    if options.window:
        return options.window, "As asked."
    if layout.EVENT_TIME not in rows.schema.names:
        return history.LENGTHS[
            0
        ], "The reference has no times. Set a length in which a window has enough rows."
    length = history.window_length(layout.event_times(rows))
    return (
        length,
        "The shortest that the reference's times allow, and in which it usually has enough rows.",
    )
