"""What the embedding and ood checks both report."""

from typing import Self

from driftseal.checks.result import Result, least_p_value
from driftseal.checks.statement import Figures, Statement
from driftseal.checks.vectors import tolerance
from driftseal.detectors.outcome import Outcome

_MOST_TESTED_ROWS = 2_000  # a capped test may have taken no more, however many there were
_P_VALUE_FACTOR = 2  # one permutation more or fewer, where few are as extreme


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
        if not isinstance(replayed, type(self)):
            return False
        if not tolerance.fields_agree(self, replayed, self.tolerances()):
            return False
        for name, test in self.tests.items():
            rules = self.test_tolerances(name, replayed)
            if not tolerance.fields_agree(test, replayed.tests[name], rules):
                return False
        return True

    def tolerances(self) -> tolerance.FieldTolerances:
        """The fields that a replay may change, and how far. A subclass adds its own."""
        return {
            "effect": self.share_tolerance(),
            "effects": tolerance.each_value(self.share_tolerance()),
            "charts": tolerance.each_value(tolerance.charts_agree),
            "causes": tolerance.causes_agree,
            "explanations": tolerance.same_keys,  # they repeat figures that are compared elsewhere
            "tests": tolerance.same_keys,  # their figures follow `test_tolerances`
        }

    def test_tolerances(self, test: str, replayed: Self) -> tolerance.FieldTolerances:
        """Likewise, for the figures of the test with this name."""
        return {
            "distance": tolerance.close,
            "p_value": tolerance.within_factor(_P_VALUE_FACTOR),
            "threshold": tolerance.close,
            "effect": self.share_tolerance(),
            "minimum_effect": tolerance.close,
        }

    def share_tolerance(self) -> tolerance.Tolerance:
        """The rule for a share of the rows: it may move by a few rows of the smaller side."""
        live_rows = self.vectors.get("usable", _MOST_TESTED_ROWS)
        reference_rows = self.reference_vectors.get("usable", _MOST_TESTED_ROWS)
        rows = max(1, min(live_rows, reference_rows, _MOST_TESTED_ROWS))
        return tolerance.within(tolerance.MOVED_ROWS / rows)

    @property
    def least_p_value(self) -> float | None:
        return least_p_value((test.drift, test.p_value) for test in self.tests.values())


class FewUsableVectors(Statement):
    code: str = "few_usable_vectors"
    usable: int
    rows: int

    advice = "Send a finite vector of the policy's size with every row."

    def sentence(self) -> str:
        return f"only {self.usable:,} of {self.rows:,} rows have a usable vector"


class FewVectorsBesideBursts(Statement):
    code: str = "few_vectors_beside_bursts"
    counted: int
    needed: int

    advice = "Choose a longer window, so that it holds more different requests."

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

    advice = "Embed with the baseline's extractor, or publish a baseline from the new one."

    def sentence(self) -> str:
        source = f"the extractor {self.extractor!r}" if self.extractor else "an unnamed extractor"
        return f"{self.vectors:,} vectors came from {source}, not {self.approved!r}"


class OtherDimension(Statement):
    code: str = "other_dimension"
    vectors: int
    dimensions: int
    example: float  # a fraction, where the bytes are not a whole number of values

    advice = "Embed with the baseline's extractor, or publish a baseline from the new one."

    def sentence(self) -> str:
        return (
            f"{self.vectors:,} vectors have another dimension than {self.dimensions}, "
            f"such as {self.example:g}"
        )
