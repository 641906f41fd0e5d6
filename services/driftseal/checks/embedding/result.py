"""The embedding check's figures and words."""

from typing import Literal

from driftseal.checks.embedding.traffic.figures import FEATURE, Group, TrafficMap
from driftseal.checks.result import Movement
from driftseal.checks.statement import Figures, Statement
from driftseal.checks.vectors import tolerance
from driftseal.checks.vectors.result import VectorResult

OutputTest = Literal["uncertainty", "label_parity"]
OUTPUT_TESTS: tuple[OutputTest, ...] = ("uncertainty", "label_parity")


def feature_of(test: str) -> str:
    """All tests of the vectors are about one feature. Each test of the outputs is its own."""
    return test if test in OUTPUT_TESTS else FEATURE


class ClassComparison(Figures):
    """What tells label shift from covariate shift."""

    balance_moved: bool
    compared: int
    changed: list[str]
    alike: bool | None
    """False if a class changed. True only if the balance is shown to explain the move."""


class EmbeddingResult(VectorResult):
    """`tests` says which tests found drift, and `finding_features` what they are about."""

    retries: int = 0
    """Rows that the tests left out as further copies in a burst."""
    classes: ClassComparison | None = None
    groups: list[Group] = []
    """The new traffic's largest groups of similar requests."""
    map: TrafficMap | None = None

    def headline(self) -> str:
        if FEATURE in self.finding_features:
            return "The requests changed."
        return "The model's answers changed."

    def tolerances(self) -> tolerance.FieldTolerances:
        return super().tolerances() | {"groups": _groups_agree, "map": _maps_agree}

    def movement(self) -> Movement:
        drifted = set(self.finding_features)
        output_tests = self.tests.keys() & OUTPUT_TESTS
        input_tests = self.tests.keys() - output_tests
        inputs = None
        outputs = None
        if input_tests or not self.tests:  # with no test run, the inputs have no verdict
            inputs = self.change(drifted - output_tests)
        if output_tests:
            outputs = self.change(drifted & output_tests)
        return Movement(
            inputs=inputs,
            outputs=outputs,
            class_balance_moved=bool(self.classes and self.classes.balance_moved),
            classes_alike=self.classes.alike if self.classes else None,
        )


def _groups_agree(stored: list[Group], replayed: list[Group]) -> bool:
    """Rounding may carry one group over its limit, or change the places of two."""
    unmatched = [
        group
        for group in stored
        if not any(tolerance.same_rows(group.typical, other.typical) for other in replayed)
    ]
    return len(unmatched) <= 1 and abs(len(stored) - len(replayed)) <= 1


def _maps_agree(stored: TrafficMap, replayed: TrafficMap) -> bool:
    """Its axes follow the groups, so its points are not compared."""
    return len(stored.reference) == len(replayed.reference)


# Why a test could not run


class OnlyFittedRows(Statement):
    code: str = "only_fitted_rows"
    test: str

    def sentence(self) -> str:
        return f"{self.test}: the window only repeats rows that PCA was fitted on"


class FewReferenceProbabilities(Statement):
    code: str = "few_reference_probabilities"

    advice = "Publish a reference that has class probabilities."

    def sentence(self) -> str:
        return "uncertainty: too few reference rows have usable class probabilities"


class FewLiveProbabilities(Statement):
    code: str = "few_live_probabilities"
    usable: int
    rows: int

    advice = "Send the class probabilities with every row."

    def sentence(self) -> str:
        return (
            f"uncertainty: only {self.usable:,} of {self.rows:,} rows "
            "have usable class probabilities"
        )


class NoClasses(Statement):
    code: str = "no_classes"

    def sentence(self) -> str:
        return "label_parity: there are no labels or class probabilities"


# What a test of the outputs saw


class EntropyChanged(Statement):
    code: str = "entropy_changed"
    reference_mean: float
    live_mean: float

    def sentence(self) -> str:
        return (
            f"The model's certainty changed: mean entropy is {self.live_mean:.3f}, "
            f"against {self.reference_mean:.3f}."
        )


class ClassBalanceMoved(Statement):
    code: str = "class_balance_moved"

    def sentence(self) -> str:
        return "The balance of classes moved."
