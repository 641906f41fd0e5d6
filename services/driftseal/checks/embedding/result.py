"""The embedding check's figures and words."""

from typing import Literal

from driftseal.checks.result import Movement
from driftseal.checks.statement import Figures, Statement
from driftseal.checks.vectors.result import VectorResult

OutputTest = Literal["uncertainty", "label_parity"]
OUTPUT_TESTS: tuple[OutputTest, ...] = ("uncertainty", "label_parity")


class ClassComparison(Figures):
    balance_moved: bool
    compared: int
    changed: list[str]
    alike: bool | None
    """False if a class changed. True only if the balance is shown to explain the move."""


class EmbeddingResult(VectorResult):
    """Its features are its tests."""

    retries: int = 0
    """Rows that the tests left out as further copies in a burst."""
    classes: ClassComparison | None = None

    def headline(self) -> str:
        return "Embeddings drifted."

    def movement(self) -> Movement:
        drifted = set(self.finding_features)
        of_outputs = self.tests.keys() & OUTPUT_TESTS
        of_inputs = self.tests.keys() - of_outputs
        return Movement(
            inputs=(self.has_moved(drifted - of_outputs),) if of_inputs or not self.tests else (),
            outputs=(self.has_moved(drifted & of_outputs),) if of_outputs else (),
            class_balance_moved=bool(self.classes and self.classes.balance_moved),
            classes_alike=self.classes.alike if self.classes else None,
        )


# Why a test could not run


class OneDistinctVector(Statement):
    code: str = "one_distinct_vector"

    def sentence(self) -> str:
        return "the window is one burst of a single vector, and the tests need two different ones"


class OnlyFittedRows(Statement):
    code: str = "only_fitted_rows"
    test: str

    def sentence(self) -> str:
        return f"{self.test}: the window only repeats rows that PCA was fitted on"


class FewReferenceProbabilities(Statement):
    code: str = "few_reference_probabilities"

    def sentence(self) -> str:
        return "uncertainty: too few reference rows have usable class probabilities"


class FewLiveProbabilities(Statement):
    code: str = "few_live_probabilities"
    usable: int
    rows: int

    def sentence(self) -> str:
        return f"uncertainty: only {self.usable:,} of {self.rows:,} rows have usable class probabilities"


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
        return f"{self.moved} of {self.components} principal components moved, number {self.worst} most."


class ReconstructionErrorChanged(Statement):
    code: str = "reconstruction_error_changed"
    components: int

    def sentence(self) -> str:
        return f"The part of the vectors that {self.components} principal components leave out changed in size."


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
        return f"The model's certainty changed: mean entropy is {self.live_mean:.3f}, against {self.reference_mean:.3f}."


class ClassBalanceMoved(Statement):
    code: str = "class_balance_moved"

    def sentence(self) -> str:
        return "The balance of classes moved."
