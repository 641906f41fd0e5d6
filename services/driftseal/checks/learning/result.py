"""What a window's result says while its monitor learns."""

from driftseal.checks.result import Result
from driftseal.checks.statement import Statement
from driftseal.contracts.spelling import listed


class LearningResult(Result):
    """It has no figures, and is always UNKNOWN."""


class StillLearning(Statement):
    code: str = "still_learning"
    subjects: list[str]

    advice = "Run `driftseal accept` when it has learned enough."
    is_waiting = True
    covers_every_feature = True

    def sentence(self) -> str:
        return f"there is no baseline yet for {listed(self.subjects)}"
