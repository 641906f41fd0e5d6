"""`fit(reference).check(live)`: the evaluator's own checks, without broker, keys or database."""

from collections.abc import Sequence
from typing import Any

from driftseal.checks.calibration.policy import Calibration
from driftseal.checks.window import Window
from driftseal.contracts.errors import BadInput, BadPolicy
from driftseal.files import read
from driftseal.files.reference import read_reference
from driftseal.offline.report import Report
from driftseal.policy import Policy
from driftseal.policy.file import PolicySource, load_policy
from driftseal.policy.suite import Suite
from driftseal.rows.frame import Frame
from driftseal.rows.normalise import normalise
from driftseal.rows.reference import reference_rows
from driftseal.suggest import Options, Suggestion, name_columns, suggest
from driftseal.suggest.columns import column_names


class Baseline:
    def __init__(
        self, suite: Suite, reference: Frame | None = None, suggestion: Suggestion | None = None
    ) -> None:
        self.suite, self._reference = suite, reference
        self.left_out = suggestion.left_out if suggestion else {}
        """The reference's columns that a suggested policy does not check, each with why."""
        self.notes = suggestion.notes if suggestion else []
        """What was guessed for a suggested policy, and where the reference falls short."""
        self._layout, self._columns = suite.policy.layout, suite.policy.columns
        # Only a cycle needs the times, or ids that may be repeats.
        if not _follows_a_cycle(suite.policy) and not self._columns.id:
            self._columns = self._columns.model_copy(update={"time": None})

    @property
    def policy(self) -> Policy:
        return self.suite.policy

    def check(self, live: Any) -> Report:
        """`live` is one window: a path, a table or a 2-D array of embeddings."""
        rows = normalise(read(live, like=self._reference), self._layout, self._columns)
        return Report(self.suite.run(Window.whole(rows)))


def _calibrations(policy: Policy) -> list[Calibration]:
    return [
        section.calibration
        for section in (policy.input, policy.output)
        if section and section.calibration
    ]


def _follows_a_cycle(policy: Policy) -> bool:
    volume = policy.coverage.volume if policy.coverage else None
    return any(rules.cycle for rules in _calibrations(policy)) or bool(volume and volume.cycle)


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
    **columns: str | None,
) -> Baseline:
    """A baseline from a path, a table, a 2-D array of embeddings, or a list of ordinary windows.

    Without a policy, one is suggested. Keywords such as `output="label"` and `time="ts"` name the columns that are
    not features; see `Columns`.
    """
    frames, suggestion = read_reference(reference), None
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
            "window, segments, exclude, alpha, cycle and zone shape a suggested policy: set them in your own"
        )
    else:
        chosen = load_policy(policy)
        chosen = chosen.model_copy(update={"columns": name_columns(frames[0], columns, chosen)})
    rows = reference_rows(
        frames, chosen.layout, chosen.columns, chosen.window.length if chosen.window else None
    )
    if (
        _calibrations(chosen)
        and chosen.columns.time
        and len(frames) == 1
        and not frames[0].has(chosen.columns.time)
    ):
        raise BadPolicy(
            f"bad policy: columns.time: the reference has no column {chosen.columns.time!r} to calibrate by"
        )
    return Baseline(Suite(chosen, rows), frames[0], suggestion)
