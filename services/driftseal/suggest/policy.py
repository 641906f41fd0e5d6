"""A suggested policy: each check's section under one alpha, and how the monitor runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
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
from driftseal.contracts.names import COVERAGE, SUPPORTING_CHECKS
from driftseal.contracts.spelling import listed
from driftseal.contracts.time import parse_duration
from driftseal.contracts.window_policy import WindowPolicy, known_zone
from driftseal.policy import CHECKS, Policy
from driftseal.rows import layout
from driftseal.rows.behaviour import without_behaviour
from driftseal.rows.frame import Frame
from driftseal.rows.layout import Layout
from driftseal.rows.reference import number_windows, reference_rows
from driftseal.rows.times import zone_of
from driftseal.suggest import history
from driftseal.suggest.behaviour import alpha_weights, has_behaviour, llm_features
from driftseal.suggest.columns import find_columns
from driftseal.suggest.embeddings import NamedColumns, NamedEmbeddings
from driftseal.suggest.kinds import ColumnKind
from driftseal.suggest.selection import Features, select_features

_ALPHA = 0.01
_VOLUME_SHARE = 0.05
_FALSE_CASE_EVERY = "30d"
_WHY_LEFT_OUT = {
    ColumnKind.ID: "an id",
    ColumnKind.ID_OR_TEXT: "an id or free text: too few values repeat",
    ColumnKind.ROW_NUMBER: "a row number",
    ColumnKind.COUNTER: "it only counts upwards",
    ColumnKind.TIME: "a time",
    ColumnKind.DATE_PART: "a part of the date",
    ColumnKind.MODEL_REVISION: "the model's revision",
    ColumnKind.EMPTY: "it has no values",
    ColumnKind.UNSUPPORTED: "neither numbers nor categories",
    ColumnKind.UNSUPPORTED_ITEMS: (
        "its items are neither numbers nor categories, so only their count is watched"
    ),
    ColumnKind.NAME_TOO_LONG: "its name is too long",
}


@dataclass(frozen=True)
class Options:
    """What the user said. The rest is worked out from the reference."""

    monitor: str | None = None
    window: str | None = None
    clock: str = "wall"
    segments: Sequence[str] = ()
    exclude: Sequence[str] = ()
    alpha: float | None = None
    columns: NamedColumns = field(default_factory=dict)
    cycle: str | None = None
    features: Layout | None = None  # those of a running monitor, which a new baseline must keep
    zone: str | None = None

    def require_sound(self, reference: Frame) -> None:
        """Raises `BadInput` naming an option that cannot be met."""
        alpha: object = self.alpha
        if isinstance(alpha, Real):
            if not 0 < float(alpha) < 1:
                raise BadInput(f"alpha must be between 0 and 1, not {alpha}")
        elif alpha is not None:
            raise BadInput(
                f"alpha must be between 0 and 1, not the {type(alpha).__name__} {alpha!r}"
            )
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
            if not reference.spread_fields(name):
                reference.require(name)


@dataclass(frozen=True)
class Suggestion:
    policy: Policy
    reasons: dict[str, str]  # by dotted key
    left_out: dict[str, str]  # columns, each with why
    notes: list[str]  # what the user should hear at once


def suggest(frames: list[Frame], options: Options) -> Suggestion:
    """A policy for one table, or for a list of ordinary windows.

    Raises `BadInput` if the reference has nothing to check, or an option cannot be met.
    """
    frames = [frame for frame in frames if frame.count]
    if not frames:
        raise BadInput("the reference has no rows")
    options.require_sound(frames[0])
    embeddings, named = NamedEmbeddings.split_from(options.columns, frames[0])
    options = replace(options, exclude=[*options.exclude, *embeddings.names])  # as features
    columns, notes = find_columns(frames, named, {*options.exclude, *options.segments})
    found = _features(frames, options, columns)
    notes += _notes_on(found)
    features = Layout(tuple(found.numeric), (*found.categorical, *options.segments))
    features = replace(features, embeddings=embeddings.names)
    checks = _checks(features, columns, found)

    rows = reference_rows(frames, features, columns, None)
    length, why_length = _length(rows, options)
    rows = number_windows(rows, parse_duration(length))
    segments = _segments(rows, options.segments)
    has_history = _count_windows(rows) >= FEWEST_WINDOWS
    if options.cycle and not (has_history and columns.time):
        raise BadInput(
            f"a cycle needs a reference with a time column and at least {FEWEST_WINDOWS} windows"
        )

    alpha = options.alpha or _ALPHA
    # One file that is checked against another is no window, so its size says nothing.
    is_for_windows = len(frames) > 1 or options.window or options.monitor
    volume_share = _VOLUME_SHARE if has_history and is_for_windows else 0
    # Coverage has the volume's share. The baseline's checks divide the rest, in each segment.
    shares = len(set(checks) - SUPPORTING_CHECKS) * (1 + sum(map(len, segments.values())))
    draft = Draft(
        rows, without_behaviour(features), alpha * (1 - volume_share) / shares, notes=notes
    )
    draft.volume_alpha = share_of(alpha, volume_share)
    draft.cycle = options.cycle
    draft.output_embeddings = embeddings.outputs
    draft.window_length = parse_duration(length)
    draft.budget = draft.window_length / parse_duration(_FALSE_CASE_EVERY)

    window_section = _window_section(draft, (length, why_length), options.clock)
    window_section["zone"] = _zone(frames[0], options, columns)
    window = WindowPolicy.model_validate(window_section)
    if {"input", "output", "behaviour"}.intersection(checks):
        dated = ColumnKind.DATE_PART in found.left_out.values()
        history.choose_calibration(draft, alpha, window, options.cycle, dated)
    content: dict[str, Any] = {
        "monitor": options.monitor,
        "columns": columns,
        "segments": segments,
        "window": window,
        "alarm": _alarm_section(draft, alpha),
        "severity": _severity_section(draft),
    }
    for name, weight in alpha_weights(checks, columns).items():
        content[name] = CHECKS[name].load().suggest(replace(draft, alpha=draft.alpha * weight))
    return Suggestion(Policy.parse(content), draft.reasons, _left_out(found), draft.notes)


def suggest_to_learn(options: Options, learning: Mapping[str, Any]) -> Policy:
    """A policy with no reference. It stores what `learning` names, and checks only coverage."""
    alpha = options.alpha or _ALPHA
    length = options.window or history.LENGTHS[0]
    draft = Draft(layout.make_rows({}, 0), layout.NOTHING, alpha)
    draft.window_length = parse_duration(length)
    window = _window_section(draft, (length, "As asked."), options.clock)
    content = {
        "monitor": options.monitor,
        "window": window | {"zone": options.zone},
        "alarm": _alarm_section(draft, alpha),
        "severity": _severity_section(draft),
        COVERAGE: CHECKS[COVERAGE].load().suggest(draft),
        "learning": learning,
    }
    return Policy.parse(content)


def _features(frames: list[Frame], options: Options, columns: Columns) -> Features:
    if frames[0].is_array and columns.embedding:  # then its columns are the vectors' dimensions
        return Features()
    taken = {*columns.model_dump(exclude_none=True).values(), *options.exclude, *options.segments}
    if not options.features:
        select = llm_features if has_behaviour(frames) else select_features
        return select(frames, taken, columns.time)
    return Features(
        numeric=[name for name in options.features.numeric if name not in taken],
        categorical=[name for name in options.features.categorical if name not in taken],
    )


def _left_out(found: Features) -> dict[str, str]:
    return {name: _WHY_LEFT_OUT[kind] for name, kind in found.left_out.items()}


def _notes_on(found: Features) -> list[str]:
    notes = []
    if found.length_only:
        names = listed(found.length_only, 10)
        notes.append(f"Of the free text in {names}, only the length is watched.")
    if found.presence_only:
        names = listed(found.presence_only, 10)
        notes.append(
            f"Of {names}, only the presence is watched. Exclude any that live rows will not have."
        )
    return notes


def _checks(features: Layout, columns: Columns, found: Features) -> list[str]:
    seen = dict.fromkeys(CHECKS, without_behaviour(features)) | {"behaviour": features}
    checks = [name for name, check in CHECKS.items() if check.is_suggested(seen[name], columns)]
    if set(checks) - SUPPORTING_CHECKS:
        return checks
    problem = "the reference has no column to check"
    if found.left_out:
        reasons = "; ".join(f"{name}: {reason}" for name, reason in _left_out(found).items())
        problem += f" ({reasons})"
    raise BadInput(problem)


def _length(rows: pa.Table, options: Options) -> tuple[str, str]:
    """The window's length, and the reason for it."""
    if options.window:
        return options.window, "As asked."
    if layout.EVENT_TIME not in rows.schema.names:
        why = "The reference has no times. Set a length in which a window has enough rows."
        return history.LENGTHS[0], why
    why = "The shortest that the reference's times allow, and in which it usually has enough rows."
    return history.window_length(layout.event_times(rows), options.cycle), why


def _segments(rows: pa.Table, names: Sequence[str]) -> dict[str, list[str]]:
    segments = {
        name: seen_values(rows[layout.categorical(name)], limits.SEGMENTS + 1) for name in names
    }
    if sum(map(len, segments.values())) > limits.SEGMENTS:
        raise BadInput(
            f"segments: {', '.join(segments)} would give more than {limits.SEGMENTS:,} values"
        )
    return segments


def _count_windows(rows: pa.Table) -> int:
    if layout.REFERENCE_WINDOW not in rows.schema.names:
        return 0
    return len(np.unique(rows[layout.REFERENCE_WINDOW]))


def _zone(reference: Frame, options: Options, columns: Columns) -> str | None:
    if options.zone:
        return options.zone
    return zone_of(reference.column(columns.time, "times")) if columns.time else None


def _window_section(draft: Draft, length: tuple[str, str], clock: str) -> dict[str, Any]:
    return draft.section(
        "window",
        length=length,
        clock=(clock, "As asked." if clock == "event" else "Live traffic is the usual case."),
        grace=("30s", "Longer than a producer holds a batch."),
        producer_timeout=("2m", "Several heartbeats, so that a pause is not taken for a crash."),
        late_limit=("1h", "Covers a restart or a short outage."),
        maximum_revisions=(5, "Bounds the work that late rows can cause."),
        maximum_future=("5m", "More than ordinary clock skew."),
        overdue_after=("5m", "More than the producer timeout and a restart."),
    )


def _alarm_section(draft: Draft, alpha: float) -> dict[str, Any]:
    return draft.section(
        "alarm",
        false_case_every=(_FALSE_CASE_EVERY, "About one a month."),
        window_alpha=(alpha, "The alpha that the checks share."),
        severe_effect=(0.2, "Half a standard deviation, or a fifth of the rows."),
        clean_windows_to_recover=(2, "So that drift near a limit does not come and go."),
    )


def _severity_section(draft: Draft) -> dict[str, Any]:
    return draft.section(
        "severity",
        medium=(0.1, "Twice the floor of a finding."),
        high=(0.25, "A quarter of the rows have moved."),
        critical=(0.5, "Most of the rows have moved."),
        unmeasured=("medium", "Not knowing needs a look, but seldom at night."),
    )
