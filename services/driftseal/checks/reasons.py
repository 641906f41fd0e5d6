"""Reasons that a result of any check may have for giving no verdict."""

from typing import Literal

from pydantic import AwareDatetime

from driftseal.checks.statement import AnyStatement, Statement, joined

Side = Literal["reference", "window"]
Unit = Literal["rows", "outputs", "usable_responses", "usable_vectors"]


class TooFewRows(Statement):
    code: str = "too_few_rows"
    side: Side
    unit: Unit
    count: int
    needed: int

    is_shortage = True
    covers_every_feature = True

    def sentence(self) -> str:
        unit = self.unit.replace("_", " ")
        return f"the {self.side} has {self.count:,} of the {self.needed:,} {unit} needed"


def too_few(side: Side, unit: Unit, count: int, needed: int) -> list[Statement]:
    """Empty if there are enough. A policy that asks for none still needs one."""
    needed = max(1, needed)
    if count >= needed:
        return []
    return [TooFewRows(side=side, unit=unit, count=count, needed=needed)]


class WaitingForRows(Statement):
    code: str = "waiting_for_rows"
    causes: list[AnyStatement]

    advice = "Nothing: these rows are judged once enough have come."
    is_waiting = True
    covers_every_feature = True

    def sentence(self) -> str:
        return f"it waits for more rows, since {joined(self.causes)}"


class SegmentTooRare(Statement):
    code: str = "segment_too_rare"

    advice = "Publish a baseline with more of this segment's rows."
    is_waiting = True
    covers_every_feature = True

    def sentence(self) -> str:
        return "it waits for a baseline with enough of this segment's rows"


class CoverageTooLow(Statement):
    code: str = "coverage_too_low"
    causes: list[AnyStatement]

    def sentence(self) -> str:
        return f"no drift in the rows seen, but {joined(self.causes)}"


class PolicyExpired(Statement):
    code: str = "policy_expired"
    version: int
    expires: AwareDatetime

    advice = "Publish a new version of the policy, with a later `expires`."
    is_error = True

    def sentence(self) -> str:
        return f"version {self.version} of the policy expired at {self.expires.isoformat()}"


class CheckFailed(Statement):
    code: str = "check_failed"
    exception: str

    advice = "Read the evaluator's log."
    is_error = True

    def sentence(self) -> str:
        return f"the check failed with {self.exception}"


class EvaluationFailed(Statement):
    code: str = "evaluation_failed"
    attempts: int
    exception: str

    advice = "Read the evaluator's log."
    is_error = True

    def sentence(self) -> str:
        return f"evaluation failed {self.attempts} times with {self.exception}"


class EvaluatorDied(Statement):
    code: str = "evaluator_died"
    attempts: int

    advice = "Read the evaluator's log, and check that it has enough memory."
    is_error = True

    def sentence(self) -> str:
        return f"the evaluator's process ended {self.attempts} times on this window"


class EvidenceUnusable(Statement):
    """`error` names the damaged file. A replay cannot read it either, so it is never compared."""

    code: str = "evidence_unusable"
    error: str

    advice = "Run `driftseal verify`."
    is_error = True

    def sentence(self) -> str:
        return self.error


class RecordedText(Statement):
    """Release 0.1.0 signed sentences, and no codes."""

    code: str = "recorded_text"
    text: str

    advice = "An older release judged it. Run `driftseal status` after the next window."
    covers_every_feature = True  # the text does not say which it spares

    def sentence(self) -> str:
        return self.text


class FigureNotWritable(Statement):
    code: str = "figure_not_writable"

    advice = "Read the evaluator's log."
    is_error = True

    def sentence(self) -> str:
        return "a result holds a figure that JSON cannot"
