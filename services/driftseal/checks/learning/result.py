"""What a window's result says while its monitor learns."""

from driftseal.checks.result import Result
from driftseal.checks.statement import Statement
from driftseal.contracts.spelling import listed


class LearningResult(Result):
    """It is always UNKNOWN."""

    never_arrived: list[str] = []
    """What is listed, and what no row has had since it was."""

    def has_had(self, subject: str) -> bool:
        learning = [reason for reason in self.reasons if isinstance(reason, StillLearning)]
        was_listed = any(subject in reason.subjects for reason in learning)
        return was_listed and subject not in self.never_arrived


class StillLearning(Statement):
    code: str = "still_learning"
    subjects: list[str]

    advice = "Run `driftseal accept` when it has learned enough."
    is_waiting = True
    covers_every_feature = True

    def sentence(self) -> str:
        return f"there is no baseline yet for {listed(self.subjects)}"
