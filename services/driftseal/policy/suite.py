"""All of a policy's checks, on all of its segments."""

import logging
from dataclasses import replace
from typing import Any

import pyarrow as pa

from driftseal.checks.check import Arrays, Check, CheckSettings, with_prefix
from driftseal.checks.reasons import CheckFailed, CoverageTooLow
from driftseal.checks.result import Result
from driftseal.checks.segments import Segments
from driftseal.checks.shift import with_shift
from driftseal.checks.statement import Statement
from driftseal.checks.window import Window
from driftseal.contracts.names import COVERAGE
from driftseal.policy import CHECKS, Policy
from driftseal.policy.explanations import Explanations

log = logging.getLogger(__name__)


class Suite:
    """A policy's checks, fitted to each segment of a reference."""

    def __init__(self, policy: Policy, reference: pa.Table, prepared: Arrays | None = None) -> None:
        """Fits the reference, unless `prepared` comes from a fit of the same policy and rows."""
        self.policy = policy
        self.reference = reference
        self._prepared: Arrays = dict(prepared or {})
        self._explanations = Explanations(policy, reference, prepared)
        self._segments = Segments(policy.segments)
        self._checks: dict[str, dict[str, Check[Any]]] = {}
        is_fitted = prepared is not None
        for number, (segment, rows) in enumerate(self._segments.cut(reference)):
            checks = {}
            for name in policy.checks:
                checks[name] = self._build(name, rows, f"{number}/{name}/", is_fitted)
            self._checks[segment] = checks
            self._explanations.add_segment(segment, rows)

    @property
    def prepared(self) -> Arrays:
        """What is signed with the baseline."""
        return self._prepared | self._explanations.prepared

    def run(self, window: Window) -> list[Result]:
        """The whole window's results, and then each segment's."""
        by_segment = [
            self._measure_segment(segment, replace(window, rows=rows))
            for segment, rows in self._segments.cut(window.rows)
        ]
        of_whole_window = by_segment[0]
        for result in of_whole_window:
            if result.check == COVERAGE and result.reasons:
                too_low = CoverageTooLow(causes=result.reasons)
                by_segment = [_never_clean(results, too_low) for results in by_segment]
        results = [result for results in by_segment for result in with_shift(results)]
        expired = self.policy.expired_by(window.sealed_at)
        return _never_clean(results, expired) if expired else results

    def _build(self, name: str, rows: pa.Table, prefix: str, is_fitted: bool) -> Check[Any]:
        """`prefix` marks this check's arrays among all that are prepared."""
        check = CHECKS[name].load()
        policy = self.policy
        settings = CheckSettings(
            getattr(policy, name), policy.window, policy.segments, self._explanations.surrogate
        )
        if is_fitted:
            arrays = with_prefix(self._prepared, prefix)
        else:
            arrays = check.prepare(settings, rows)
            self._prepared |= {prefix + key: array for key, array in arrays.items()}
        return check(settings, rows, arrays)

    def _measure_segment(self, segment: str, window: Window) -> list[Result]:
        results = []
        for name, check in self._checks[segment].items():
            try:
                result = check.measure(window)
            except MemoryError:
                raise  # says nothing about the rows, so the caller may try again
            except Exception as error:  # one broken check must not stop the others
                log.exception("the %s check failed on segment %r", name, segment)
                failure = CheckFailed(exception=type(error).__name__)
                result = CHECKS[name].result().concluded(reasons=[failure])
            rows = window.rows.num_rows
            results.append(result.but(check=name, segment=segment, method=check.method, rows=rows))
        return self._explanations.add_to(results, segment, window)


def _never_clean(results: list[Result], reason: Statement) -> list[Result]:
    """Drift is still reported, and each clean result becomes UNKNOWN."""
    return [
        result.concluded(reasons=[reason]) if result.finding_status == "NO_FINDING" else result
        for result in results
    ]
