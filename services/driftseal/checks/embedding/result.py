"""The embedding check's figures and words."""

from typing import Literal

from driftseal.checks.result import Movement
from driftseal.checks.statement import Figures, Statement
from driftseal.checks.vectors.result import VectorResult

OutputTest = Literal["uncertainty", "label_parity"]
OUTPUT_TESTS: tuple[OutputTest, ...] = ("uncertainty", "label_parity")


class ClassComparison(Figures):
    """What tells label shift from covariate shift."""

    balance_moved: bool
    compared: int
    changed: list[str]
    alike: bool | None
    """False if a class changed. True only if the balance is shown to explain the move."""


class EmbeddingResult(VectorResult):
    """`finding_features` names the tests that found drift."""

    retries: int = 0
    """Rows that the tests left out as further copies in a burst."""
    classes: ClassComparison | None = None

    def headline(self) -> str:
        return "Embeddings drifted."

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


# What a test saw


class ComponentsMoved(Statement):
    code: str = "components_moved"
    moved: int
    components: int
    worst: int  # counted from 1

    def sentence(self) -> str:
        return (
            f"{self.moved} of {self.components} principal components moved, "
            f"number {self.worst} most."
        )


class ReconstructionErrorChanged(Statement):
    code: str = "reconstruction_error_changed"
    components: int

    def sentence(self) -> str:
        return (
            f"The part of the vectors that {self.components} principal components leave out "
            "changed in size."
        )


class JointDistributionMoved(Statement):
    code: str = "joint_distribution_moved"

    def sentence(self) -> str:
        return "Taken together, the dimensions moved."


class ClassifierSeparates(Statement):
    code: str = "classifier_separates"

    def sentence(self) -> str:
        return "A classifier can tell some of this window's responses from the reference's."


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
