"""What the embedding and ood checks both report."""

from typing import Self

from driftseal.checks.result import Result, least_p_value
from driftseal.checks.statement import Figures, Statement
from driftseal.checks.vectors.tolerance import within_tolerance
from driftseal.detectors.outcome import Outcome


class TestFigures(Figures):
    """One test's outcome, as it is signed."""

    drift: bool
    distance: float
    p_value: float
    threshold: float
    effect: float
    minimum_effect: float
    rows_left_out: int

    # Of the tests on a sample of each side
    reference_rows_left_out: int = 0
    # Of the tests on each principal component
    dimensions: int = 0
    drifted_count: int = 0
    drifted: list[str] = []

    @classmethod
    def of(cls, outcome: Outcome, minimum_effect: float) -> Self:
        return cls(
            drift=outcome.drift and outcome.effect >= minimum_effect,
            distance=round(outcome.distance, 8),
            p_value=float(f"{outcome.p_value:.6g}"),
            threshold=outcome.threshold,
            effect=round(outcome.effect, 6),
            minimum_effect=round(minimum_effect, 6),
            rows_left_out=outcome.left_out,
        )


class VectorResult(Result):
    vectors: dict[str, int] = {}
    """The window's rows, by whether their vector is usable or why not."""
    reference_vectors: dict[str, int] = {}
    tests: dict[str, TestFigures] = {}

    def agrees_with(self, replayed: Result) -> bool:
        return within_tolerance(self.signed_form(), replayed.signed_form())

    @property
    def least_p_value(self) -> float | None:
        return least_p_value((test.drift, test.p_value) for test in self.tests.values())


class FewUsableVectors(Statement):
    code: str = "few_usable_vectors"
    usable: int
    rows: int

    def sentence(self) -> str:
        return f"only {self.usable:,} of {self.rows:,} rows have a usable vector"


class FewVectorsBesideBursts(Statement):
    code: str = "few_vectors_beside_bursts"
    counted: int
    needed: int

    def sentence(self) -> str:
        return (
            f"with each burst of copies counted once, the window has {self.counted:,} "
            f"of the {self.needed:,} vectors needed"
        )


class OtherExtractor(Statement):
    code: str = "other_extractor"
    vectors: int
    extractor: str | None
    approved: str | None

    def sentence(self) -> str:
        source = f"the extractor {self.extractor!r}" if self.extractor else "an unnamed extractor"
        return f"{self.vectors:,} vectors came from {source}, not {self.approved!r}"


class OtherDimension(Statement):
    code: str = "other_dimension"
    vectors: int
    dimensions: int
    example: float  # a fraction, where the bytes are not a whole number of values

    def sentence(self) -> str:
        return (
            f"{self.vectors:,} vectors have another dimension than {self.dimensions}, "
            f"such as {self.example:g}"
        )
