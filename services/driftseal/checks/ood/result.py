"""The out-of-distribution check's figures and words."""

import math
from collections.abc import Sequence
from typing import Self

from driftseal.checks.result import Movement
from driftseal.checks.statement import Figures, Statement
from driftseal.checks.vectors import tolerance
from driftseal.checks.vectors.ids import ids_in_words
from driftseal.checks.vectors.result import VectorResult

_MOVED_COUNT_P_VALUE_FACTOR = 20  # what a flagged row or two more can do to a p-value


class Neighbour(Figures):
    id: str
    distance: float

    @property
    def sort_key(self) -> float:
        return self.distance

    def tolerances(self) -> tolerance.FieldTolerances:
        return {"distance": tolerance.close}


class FlaggedRow(Figures):
    id: str
    score: float
    neighbours: list[Neighbour]
    trace_id: str | None = None

    @property
    def sort_key(self) -> float:
        return self.score

    def tolerances(self) -> tolerance.FieldTolerances:
        return {"score": tolerance.close, "neighbours": _rankings_agree}


Ranking = Sequence[Neighbour | FlaggedRow]


class OodResult(VectorResult):
    threshold: float | None = None
    flagged_count: int = 0
    expected_count: float = 0.0
    flagged: list[FlaggedRow] = []
    """The furthest first."""

    def headline(self) -> str:
        return "More requests than usual are unfamiliar."

    def movement(self) -> Movement:
        change = self.change(self.finding_features)
        return Movement(inputs=change, has_unfamiliar_rows=change == "moved")

    def tolerances(self) -> tolerance.FieldTolerances:
        return super().tolerances() | {
            "threshold": tolerance.close,
            "flagged_count": tolerance.within(tolerance.MOVED_ROWS),
            "flagged": _rankings_agree,
        }

    def test_tolerances(self, test: str, replayed: Self) -> tolerance.FieldTolerances:
        rules = super().test_tolerances(test, replayed)
        if test in ("count", "extreme"):  # its distance is a share of the window
            rules["distance"] = self.share_tolerance()
        if self.flagged_count != replayed.flagged_count:
            rules["p_value"] = tolerance.within_factor(_MOVED_COUNT_P_VALUE_FACTOR)
        return rules


def _rankings_agree(stored: Ranking, replayed: Ranking) -> bool:
    """The rule for a sorted list of rows, in which nearly tied ones may change places."""
    if abs(len(stored) - len(replayed)) > tolerance.MOVED_ROWS:
        return False
    for row, other in zip(stored, replayed, strict=False):
        if not tolerance.close(row.sort_key, other.sort_key):
            return False
    return _all_listed(stored, replayed) and _all_listed(replayed, stored)


def _all_listed(rows: Ranking, others: Ranking) -> bool:
    for row in rows:
        if math.isclose(row.sort_key, rows[-1].sort_key, abs_tol=tolerance.ABSOLUTE_ERROR):
            continue  # rounding may have pushed it off the end of the other list
        same_id = [other for other in others if other.id == row.id]
        if not any(tolerance.fields_agree(row, other, row.tolerances()) for other in same_id):
            return False
    return True


class TooFewDistinctVectors(Statement):
    code: str = "too_few_distinct_vectors"
    neighbours: int

    advice = "Publish a reference with more different vectors."

    def sentence(self) -> str:
        return f"the reference needs more than {self.neighbours} different vectors"


class FarResponses(Statement):
    code: str = "far_responses"
    flagged: int
    responses: int
    expected: float
    furthest_ids: list[str]

    def sentence(self) -> str:
        return (
            f"{self.flagged:,} of {self.responses:,} responses are far from the reference; "
            f"chance gives {self.expected:,.1f}.{ids_in_words('The furthest', self.furthest_ids)}"
        )


class ExtremeResponses(Statement):
    code: str = "extreme_responses"
    count: int
    responses: int
    furthest_ids: list[str]

    def sentence(self) -> str:
        return (
            f"{self.count:,} of {self.responses:,} requests are stranger than any in the "
            f"reference, some by far.{ids_in_words('The furthest', self.furthest_ids)}"
        )
