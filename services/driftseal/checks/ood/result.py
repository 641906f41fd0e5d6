"""The out-of-distribution check's figures and words."""

from driftseal.checks.result import Movement
from driftseal.checks.statement import Figures, Statement
from driftseal.checks.vectors.result import VectorResult


class Neighbour(Figures):
    id: str
    distance: float


class FlaggedRow(Figures):
    id: str
    score: float
    neighbours: list[Neighbour]
    trace_id: str | None = None


class OodResult(VectorResult):
    threshold: float | None = None
    flagged_count: int = 0
    expected_count: float = 0.0
    flagged: list[FlaggedRow] = []
    """The furthest first."""

    def headline(self) -> str:
        return "More inputs than usual are unfamiliar."

    def movement(self) -> Movement:
        moved = self.has_moved(self.finding_features)
        return Movement(inputs=(moved,), has_unfamiliar_rows=bool(moved))


class TooFewDistinctVectors(Statement):
    code: str = "too_few_distinct_vectors"
    neighbours: int

    def sentence(self) -> str:
        return f"the reference needs more than {self.neighbours} different vectors"


class FarResponses(Statement):
    code: str = "far_responses"
    flagged: int
    responses: int
    expected: float
    furthest_ids: list[str]

    def sentence(self) -> str:
        text = (
            f"{self.flagged:,} of {self.responses:,} responses are far from the reference; "
            f"chance gives {self.expected:,.1f}."
        )
        if self.furthest_ids:
            text += f" The furthest: {', '.join(self.furthest_ids)}."
        return text
