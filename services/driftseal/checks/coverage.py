"""Whether a window holds enough of its traffic for a clean result to mean something."""

from collections.abc import Iterator

import pyarrow as pa
from scipy.special import bdtr

from driftseal.checks.calibration import Volume
from driftseal.checks.check import Arrays, Check
from driftseal.checks.segments import Segments
from driftseal.checks.window import Window
from driftseal.contracts.policy import Policy
from driftseal.contracts.results import Result, measured, unmeasured

VOLUME = "volume"


class CoverageCheck(Check):
    method = "coverage/2"

    def __init__(self, policy: Policy, reference: pa.Table, prepared: Arrays) -> None:
        assert policy.coverage
        self._policy, self._segments = policy.coverage, Segments(policy)
        self._volume = policy.coverage.volume and Volume(policy.coverage.volume, policy.window, reference)

    def measure(self, window: Window) -> Result:
        counts, attestation = window.counts, window.attestation
        expected = counts.received - counts.duplicate + counts.lost + attestation.offsets_lost
        figures = {
            "completeness": attestation.completeness,
            "counts": counts.model_dump(),
            "expected_rows": expected,
            "row_share": counts.stored / expected if expected else 0.0,
            "producer_share": 1 - attestation.timed_out / max(1, attestation.producers),
            "rows_in_no_segment": self._segments.outside(window.rows),
        }
        causes = "; ".join(self._shortfalls(window, figures))
        return figures | (unmeasured("INSUFFICIENT_DATA", causes) if causes else self._judge_volume(window))

    def _judge_volume(self, window: Window) -> Result:
        """Of the whole window. A segment that shrinks alone is drift in its column."""
        rules, rows = self._policy.volume, window.rows.num_rows
        usual = self._volume.usual(window.rows) if self._volume and rows == window.counts.stored else None
        if not rules or not usual:
            return measured()
        # Were both windows alike, each of their rows would be as likely to fall in one as in the other.
        if rows >= rules.minimum_share * usual or bdtr(rows, rows + usual, 0.5) >= rules.alpha:
            return measured() | {"usual_rows": usual}
        effect, words = round(1 - rows / usual, 6), f"{rows:,} rows came, where a quiet ordinary window has {usual:,}."
        figures = {"usual_rows": usual, "effect": effect, "effects": {VOLUME: effect}, "readings": {VOLUME: words}}
        return measured([VOLUME]) | figures

    def _shortfalls(self, window: Window, figures: Result) -> Iterator[str]:
        policy, attestation, stored = self._policy, window.attestation, window.counts.stored
        if not window.rows.num_rows:
            yield "no rows came"
        if figures["expected_rows"] and figures["row_share"] < policy.minimum_row_share:
            yield _stored_of_expected(window, figures["expected_rows"])
        if figures["producer_share"] < policy.minimum_producer_share:
            yield f"{attestation.timed_out:,} of {attestation.producers:,} producers timed out{_such_as(window)}"
        if attestation.unnumbered_rows and not policy.accept_unattested:
            yield f"{attestation.unnumbered_rows:,} rows came without sequence numbers"
        if stored and window.rows.num_rows == stored:  # a question about the window, not about one segment
            for column, outside in figures["rows_in_no_segment"].items():
                if (stored - outside) / stored < policy.minimum_segmented_share:
                    yield f"{outside:,} of {stored:,} rows are in no segment of {column}"


def _stored_of_expected(window: Window, expected: int) -> str:
    counts = window.counts
    attestation = window.attestation
    least = expected - counts.lost + attestation.lost_at_least - attestation.offsets_lost
    # An undecodable envelope's number cannot be read, so it may be counted as lost too.
    least -= min(attestation.lost_at_least, counts.rejected.get("undecodable", 0))
    if attestation.timed_out:
        total = f"at least {least:,}"
    else:
        total = f"{expected:,}" if least == expected else f"{least:,} to {expected:,}"
    return f"only {counts.stored:,} of {total} rows were stored"


def _such_as(window: Window) -> str:
    silent = [each.producer_id for each in window.attestation.shortfalls if each.timed_out]
    return f", such as {silent[0]}" if silent else ""


CHECK = CoverageCheck
