"""`fit(reference).check(live)`: the evaluator's own checks, without broker, keys or database."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from driftseal.checks.calibration.policy import Calibration
from driftseal.checks.output.answers import CONFIDENCE, require_usable_probabilities
from driftseal.checks.window import Window
from driftseal.contracts.errors import BadInput, BadPolicy
from driftseal.files import read
from driftseal.files.reference import read_reference
from driftseal.offline.report import Report
from driftseal.policy import Policy
from driftseal.policy.file import PolicySource, load_policy
from driftseal.policy.suite import Suite
from driftseal.rows import layout
from driftseal.rows.frame import Frame
from driftseal.rows.normalise import normalise
from driftseal.rows.reference import reference_rows
from driftseal.suggest import Options, Suggestion, name_columns, suggest
from driftseal.suggest.columns import column_names
from driftseal.suggest.embeddings import NamedEmbeddings


class Baseline:
    """A policy fitted to a reference, as `fit` returns it."""

    def __init__(
        self, suite: Suite, reference: Frame | None = None, suggestion: Suggestion | None = None
    ) -> None:
        self.suite = suite
        self._reference = reference
        self.left_out = suggestion.left_out if suggestion else {}
        """The reference's columns that a suggested policy does not check, each with why."""
        self.notes = suggestion.notes if suggestion else []
        """What was guessed for a suggested policy, and where the reference falls short."""
        self._layout = suite.policy.layout
        self._columns = suite.policy.columns
        # Times are needed only to place a window in a cycle, or to order rows that repeat an id.
        self._needs_times = _follows_a_cycle(suite.policy) or bool(self._columns.id)

    @property
    def policy(self) -> Policy:
        return self.suite.policy

    def check(self, live: Any) -> Report:
        """`live` is one window: a path, a table or a 2-D array of embeddings.

        Raises `BadInput` if it cannot be read.
        """
        rows = self._normalise(read(live, like=self._reference))
        if layout.ID not in rows.schema.names:
            rows = rows.append_column(layout.ROW_NUMBER, pa.arange(0, rows.num_rows))
        return Report(self.suite.run(Window.whole(rows)))

    def _normalise(self, frame: Frame) -> pa.Table:
        try:
            return normalise(frame, self._layout, self._columns)
        except BadInput:
            if self._needs_times or not self._columns.time:
                raise
        return normalise(frame, self._layout, self._columns.model_copy(update={"time": None}))


def _calibrations(policy: Policy) -> list[Calibration]:
    sections = (policy.input, policy.output)
    return [section.calibration for section in sections if section and section.calibration]


def _follows_a_cycle(policy: Policy) -> bool:
    volume = policy.coverage.volume if policy.coverage else None
    if volume and volume.cycle:
        return True
    return any(rules.cycle for rules in _calibrations(policy))


def fit(
    reference: Any,
    policy: PolicySource | None = None,
    *,
    window: str | None = None,
    segments: Sequence[str] = (),
    exclude: Sequence[str] = (),
    alpha: float | None = None,
    cycle: str | None = None,
    zone: str | None = None,
    **columns: str | Sequence[str] | None,
) -> Baseline:
    """A baseline from a path, a table, a 2-D array of embeddings, or a list of ordinary windows.

    Without a policy, one is suggested. Keywords such as `output="label"` and `time="ts"` name the
    columns that are not features; see `Columns`. Raises `BadInput` or `BadPolicy`.
    """
    frames = read_reference(reference)
    suggestion = None
    segments = column_names("segments", segments)
    exclude = column_names("exclude", exclude)
    if policy is None:
        options = Options(
            window=window,
            segments=segments,
            exclude=exclude,
            alpha=alpha,
            columns=columns,
            cycle=cycle,
            zone=zone,
        )
        suggestion = suggest(frames, options)
        chosen = suggestion.policy
    elif window or segments or exclude or alpha or cycle or zone:
        raise BadInput(
            "window, segments, exclude, alpha, cycle and zone shape a suggested policy: "
            "set them in your own"
        )
    else:
        chosen = load_policy(policy)
        embeddings, named = NamedEmbeddings.split_from(columns, frames[0])
        if embeddings.names:
            raise BadInput("several embeddings shape a suggested policy: name them in your own")
        chosen = chosen.model_copy(update={"columns": name_columns(frames[0], named, chosen)})
    length = chosen.window.length if chosen.window else None
    rows = reference_rows(frames, chosen.layout, chosen.columns, length)
    _require_times(chosen, frames)
    numbers = chosen.output.numbers if chosen.output else None
    if numbers and CONFIDENCE in numbers.watch:
        require_usable_probabilities(rows)
    return Baseline(Suite(chosen, rows), frames[0], suggestion)


def _require_times(policy: Policy, frames: list[Frame]) -> None:
    """A reference of one table has only its times to show its ordinary windows by."""
    time = policy.columns.time
    if not time or not _calibrations(policy) or len(frames) > 1:
        return
    if not frames[0].has(time):
        raise BadPolicy(
            f"bad policy: columns.time: the reference has no column {time!r} to calibrate by"
        )
