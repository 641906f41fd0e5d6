"""The coverage check's figures, and its reasons for giving no verdict."""

from driftseal.checks.result import Result
from driftseal.checks.statement import Statement
from driftseal.contracts.windows import Completeness, Counts


class CoverageResult(Result):
    completeness: Completeness | None = None
    counts: Counts | None = None
    expected_rows: int = 0
    row_share: float = 0.0
    producer_share: float = 0.0
    rows_in_no_segment: dict[str, int] = {}
    usual_rows: int | None = None


class NoRows(Statement):
    code: str = "no_rows"

    def sentence(self) -> str:
        return "no rows came"


class NoTrafficYet(Statement):
    code: str = "no_traffic_yet"

    advice = "Start the producers."
    is_waiting = True

    def sentence(self) -> str:
        return "it waits for the monitor's first traffic"


class QuietTime(Statement):
    code: str = "quiet_time"

    advice = "Nothing: this time is usually quiet."
    is_waiting = True

    def sentence(self) -> str:
        return "no rows came, as is usual at this time"


class EmptySegment(Statement):
    code: str = "empty_segment"

    advice = "Nothing: a segment that vanishes is reported as a sudden change."
    is_waiting = True

    def sentence(self) -> str:
        return "no rows came in this segment"


class RowsNotStored(Statement):
    code: str = "rows_not_stored"
    stored: int
    expected_at_least: int
    expected_at_most: int | None  # unknown after a producer has timed out

    advice = "Mend what is lost or rejected, or change the policy's coverage section."

    def sentence(self) -> str:
        expected = f"{self.expected_at_least:,}"
        if self.expected_at_most is None:
            expected = f"at least {expected}"
        elif self.expected_at_most != self.expected_at_least:
            expected += f" to {self.expected_at_most:,}"
        return f"only {self.stored:,} of {expected} rows were stored"


class ProducersTimedOut(Statement):
    code: str = "producers_timed_out"
    timed_out: int
    producers: int
    example: str | None

    advice = "Check that those producers run. Close each before its process ends."

    def sentence(self) -> str:
        example = f", such as {self.example}" if self.example else ""
        return f"{self.timed_out:,} of {self.producers:,} producers timed out{example}"


class UnnumberedRows(Statement):
    code: str = "unnumbered_rows"
    rows: int

    advice = "Number the envelopes, or set accept_unattested in the coverage section."

    def sentence(self) -> str:
        return f"{self.rows:,} rows came without sequence numbers"


class RowsInNoSegment(Statement):
    code: str = "rows_in_no_segment"
    column: str
    outside: int
    stored: int

    advice = "Send that column, or publish a policy whose segments list its values."

    def sentence(self) -> str:
        return f"{self.outside:,} of {self.stored:,} rows are in no segment of {self.column}"


class LowVolume(Statement):
    code: str = "low_volume"
    rows: int
    usual_rows: int

    def sentence(self) -> str:
        return f"{self.rows:,} rows came, where a quiet ordinary window has {self.usual_rows:,}."
