"""All of a policy's checks, on all of its segments."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import pyarrow as pa

from driftseal.checks.approval import is_model_feature
from driftseal.checks.breaks.result import BreaksResult
from driftseal.checks.check import Arrays, Check, CheckSettings, FeatureColumns, with_prefix
from driftseal.checks.coverage.result import EmptySegment, NoRows, QuietTime
from driftseal.checks.reasons import CheckFailed, CoverageTooLow
from driftseal.checks.result import Result
from driftseal.checks.sampled import Sampled
from driftseal.checks.segments import Segments
from driftseal.checks.shift import with_shift
from driftseal.checks.statement import Statement
from driftseal.checks.window import Window
from driftseal.contracts.errors import Unavailable
from driftseal.contracts.names import COVERAGE, WHOLE_WINDOW
from driftseal.policy import CHECKS, Policy
from driftseal.policy.explanations import Explanations, WindowExplanations
from driftseal.policy.past import Past, WaitingRows
from driftseal.policy.pooling import Pooling
from driftseal.rows import layout

log = logging.getLogger(__name__)


class Suite:
    """A policy's checks, fitted to each segment of a reference."""

    def __init__(self, policy: Policy, reference: pa.Table, prepared: Arrays | None = None) -> None:
        """Fits the reference, unless `prepared` comes from a fit of the same policy and rows."""
        self.policy = policy
        self.reference = reference
        self._prepared: Arrays = dict(prepared or {})
        self._explanations = Explanations(policy, reference, prepared)
        self._is_fitted = prepared is not None
        self._segments = Segments(policy.segments)
        self._checks: dict[str, dict[str, Check[Any]]] = {}
        names = [name for name in policy.checks if not CHECKS[name].follows_windows]
        for number, (segment, rows) in enumerate(self._segments.cut(reference)):
            self._checks[segment] = {name: self._build(name, rows, number) for name in names}
            self._explanations.add_segment(segment, rows)

    @property
    def prepared(self) -> Arrays:
        """What every check prepared, to be signed with the baseline."""
        _ = self._following_checks
        return self._prepared | self._explanations.prepared

    def run(self, window: Window, past: Past | None = None) -> list[Result]:
        """The whole window's results, and then each segment's.

        Without `past` the window stands alone: nothing is pooled, and no break is looked for.
        """
        waiting = WaitingRows(past, self._segments) if past else None
        by_segment = [
            self._measure_segment(segment, own_window, past, waiting)
            for segment, own_window in self._cut(window)
        ]
        if past:
            by_segment = self._with_expected_silence(by_segment)
        for result in by_segment[0]:
            if result.check == COVERAGE and result.reasons:
                too_low = CoverageTooLow(causes=result.reasons)
                by_segment = [_never_clean(results, too_low) for results in by_segment]
        results = [result for results in by_segment for result in with_shift(results)]
        expired = self.policy.expired_by(window.sealed_at)
        return _never_clean(results, expired) if expired else results

    @cached_property
    def _following_checks(self) -> dict[str, Check[Any]]:
        """Built on first use, since a check of one file never needs them."""
        names = [name for name in self.policy.checks if CHECKS[name].follows_windows]
        return {name: self._build(name, self.reference, 0) for name in names}

    def _build(self, name: str, rows: pa.Table, segment_number: int) -> Check[Any]:
        policy = self.policy
        check = CHECKS[name].load()
        settings = CheckSettings(
            section=getattr(policy, name),
            window=policy.window,
            segments=policy.segments,
            followed_columns=self._followed_columns,
            surrogate=self._explanations.surrogate,
        )
        prefix = f"{segment_number}/{name}/"
        if self._is_fitted:
            arrays = with_prefix(self._prepared, prefix)
        else:
            arrays = check.prepare(settings, rows)
            self._prepared |= {prefix + key: array for key, array in arrays.items()}
        return check(settings, rows, arrays)

    def _followed_columns(self, rows: pa.Table) -> FeatureColumns:
        """Where two checks have a column of one name, the second is named with its check."""
        columns: dict[str, pa.ChunkedArray] = {}
        for check_name, check in self._checks[WHOLE_WINDOW].items():
            for name, column in check.followed_columns(rows).items():
                columns[f"{check_name}.{name}" if name in columns else name] = column
        for name in self.policy.segments:
            if layout.categorical(name) in rows.schema.names:
                columns.setdefault(name, rows[layout.categorical(name)])
        return columns

    def _cut(self, window: Window) -> Iterator[tuple[str, Window]]:
        """Each segment is cut from all the rows, so a small one is whole however large the rest."""
        if not window.all_rows:
            window = window.with_rows(window.rows)
        yield WHOLE_WINDOW, window
        if window.all_rows:
            segments = self._segments.of_parts(window.all_rows)
        else:
            segments = self._segments.of_table(window.rows)
        for segment, rows in segments:
            yield segment, window.with_rows(rows)

    def _measure_segment(
        self, segment: str, window: Window, past: Past | None, waiting: WaitingRows | None
    ) -> list[Result]:
        checks = self._checks[segment]
        explanations = WindowExplanations(self._explanations, segment)
        measure_check = partial(self._measure, explanations, segment)
        if past is None or waiting is None:
            return [measure_check(name, check, window) for name, check in checks.items()]

        if segment == WHOLE_WINDOW:
            checks = checks | self._following_checks
        rules = self.policy.coverage.pooling if self.policy.coverage else None
        rows_since = partial(waiting.since, segment)
        pooling = Pooling(rules, self.policy.version, rows_since) if rules else None
        results = []
        for name, check in checks.items():
            measure = partial(measure_check, name, check)
            own_window = replace(window, previous=past.carried.get((segment, name)))
            if pooling:
                results.append(pooling.measure(own_window, measure))
            else:
                results.append(measure(own_window))
        return results

    def _measure(
        self,
        explanations: WindowExplanations,
        segment: str,
        name: str,
        check: Check[Any],
        window: Window,
    ) -> Result:
        try:
            result = check.measure(window)
        except (MemoryError, Unavailable):
            raise  # says nothing about the rows, so the caller may try again
        except Exception as error:  # one broken check must not stop the others
            log.exception("the %s check failed on segment %r", name, segment)
            failure = CheckFailed(exception=type(error).__name__)
            result = CHECKS[name].result().concluded(reasons=[failure])
        result = result.but(check=name, segment=segment, method=check.method, rows=window.size)
        result = explanations.added_to(result, window)
        if window.all_rows and check.takes_sample and not result.is_waiting:
            return _with_sample(result, window)
        return result

    def _with_expected_silence(self, by_segment: list[list[Result]]) -> list[list[Result]]:
        """An empty window is no gap at a quiet time, and an empty segment never is by itself.

        A segment that vanishes is a break in its column.
        """
        breaks = [result for result in by_segment[0] if isinstance(result, BreaksResult)]
        if not breaks:
            return by_segment
        whole, *segments = by_segment
        if not breaks[0].expects_traffic:
            whole = _as_waiting(whole, QuietTime())
        return [whole, *(_as_waiting(results, EmptySegment()) for results in segments)]


def _with_sample(result: Result, window: Window) -> Result:
    """A check that read every row has said so already. Models are counted in every row."""
    sample = result.sample or Sampled(rows=window.rows.num_rows, of=window.size, used_for="tests")
    result = result.but(sample=sample)
    if not result.causes:
        return result
    causes = [
        cause if is_model_feature(cause.feature) else cause.but(sample=sample)
        for cause in result.causes
    ]
    return result.but(causes=causes)


def _as_waiting(results: list[Result], reason: Statement) -> list[Result]:
    return [
        result.concluded(reasons=[reason]) if result.reasons == [NoRows()] else result
        for result in results
    ]


def _never_clean(results: list[Result], reason: Statement) -> list[Result]:
    """Drift is still reported, and each clean result becomes UNKNOWN."""
    return [
        result.concluded(reasons=[reason]) if result.finding_status == "NO_FINDING" else result
        for result in results
    ]
