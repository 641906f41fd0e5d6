"""A window's counts against what the policy needs, and its size against ordinary windows."""

from collections.abc import Iterator

import pyarrow as pa
from scipy.special import bdtr

from driftseal.checks.check import Arrays, Check, CheckSettings
from driftseal.checks.coverage import suggestion
from driftseal.checks.coverage.policy import CoveragePolicy
from driftseal.checks.coverage.result import (
    CoverageResult,
    LowVolume,
    NoRows,
    NoTrafficYet,
    ProducersTimedOut,
    RowsInNoSegment,
    RowsNotStored,
    UnnumberedRows,
)
from driftseal.checks.coverage.volume import Volume
from driftseal.checks.segments import Segments
from driftseal.checks.statement import Statement
from driftseal.checks.window import Window
from driftseal.contracts.names import VOLUME
from driftseal.contracts.windows import Counts

# The numbers of these rows are never read, so the rows may be counted as lost too.
_REJECTED_UNREAD = ("undecodable", "bad_batch", "oversized_batch")


class CoverageCheck(Check[CoveragePolicy]):
    method = "coverage/2"
    suggest = staticmethod(suggestion.suggest)
    takes_sample = False

    def __init__(
        self, settings: CheckSettings[CoveragePolicy], reference: pa.Table, prepared: Arrays
    ) -> None:
        self._policy = settings.section
        self._segments = Segments(settings.segments)
        self._volume = None
        if self._policy.volume:
            self._volume = Volume(self._policy.volume, settings.window, reference)

    def measure(self, window: Window) -> CoverageResult:
        counts = window.counts
        attestation = window.attestation
        expected = counts.received - counts.duplicate + counts.lost + attestation.offsets_lost
        result = CoverageResult(
            completeness=attestation.completeness,
            counts=Counts(**dict(counts)),  # with its zeros, which are written only if given
            expected_rows=expected,
            row_share=counts.stored / expected if expected else 0.0,
            producer_share=1 - attestation.timed_out / max(1, attestation.producers),
            rows_in_no_segment=self._segments.outside(window.parts(self._segments.columns)),
        )
        if _is_before_first_traffic(window, expected):
            return result.concluded(reasons=[NoTrafficYet()])
        reasons = list(self._shortfalls(window, result))
        if reasons:
            return result.concluded(reasons=reasons)
        return self._judge_volume(window, result)

    def _judge_volume(self, window: Window, result: CoverageResult) -> CoverageResult:
        """Of the whole window only. A segment that shrinks alone is drift in its column."""
        rules = self._policy.volume
        usual = self._volume.usual(window.rows) if self._volume and window.is_whole else None
        if not rules or not usual:
            return result.concluded()
        result = result.but(usual_rows=usual)
        rows = window.size
        # Were two windows alike, each of their rows would be as likely to fall in either.
        p_value = bdtr(rows, rows + usual, 0.5)
        if rows >= rules.minimum_share * usual or p_value >= rules.alpha:
            return result.concluded()
        effect = round(1 - rows / usual, 6)
        explanation = LowVolume(rows=rows, usual_rows=usual)
        result = result.but(
            effect=effect, effects={VOLUME: effect}, explanations={VOLUME: explanation}
        )
        return result.concluded([VOLUME])

    def _shortfalls(self, window: Window, result: CoverageResult) -> Iterator[Statement]:
        policy = self._policy
        attestation = window.attestation
        if not window.size:
            yield NoRows()
        if result.expected_rows and result.row_share < policy.minimum_row_share:
            yield _rows_not_stored(window, result.expected_rows)
        if result.producer_share < policy.minimum_producer_share:
            silent = (each.producer_id for each in attestation.shortfalls if each.timed_out)
            yield ProducersTimedOut(
                timed_out=attestation.timed_out,
                producers=attestation.producers,
                example=next(silent, None),
            )
        if attestation.unnumbered_rows and not policy.accept_unattested:
            yield UnnumberedRows(rows=attestation.unnumbered_rows)
        stored = window.counts.stored
        if stored and window.is_whole:
            for column, outside in result.rows_in_no_segment.items():
                if (stored - outside) / stored < policy.minimum_segmented_share:
                    yield RowsInNoSegment(column=column, outside=outside, stored=stored)


def _is_before_first_traffic(window: Window, expected: int) -> bool:
    if expected:
        return False
    previous = window.previous
    return window.is_first or (previous is not None and previous.reasons == [NoTrafficYet()])


def _rows_not_stored(window: Window, expected: int) -> RowsNotStored:
    counts = window.counts
    attestation = window.attestation
    least = expected - counts.lost + attestation.lost_at_least - attestation.offsets_lost
    unread = sum(counts.rejected.get(reason, 0) for reason in _REJECTED_UNREAD)
    least -= min(attestation.lost_at_least, unread)
    most = None if attestation.timed_out else expected
    return RowsNotStored(stored=counts.stored, expected_at_least=least, expected_at_most=most)
