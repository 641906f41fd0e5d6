"""The kinds of shift that a segment can show, and their words."""

from typing import Literal

from driftseal.checks.statement import Statement

Pattern = Literal[
    "inputs",
    "inputs_only",
    "inputs_with_ordinary_outputs",
    "class_balance",
    "inputs_and_outputs",
    "inputs_or_class_balance",
    "outputs_only",
    "outputs_with_ordinary_inputs",
    "outputs",
]

_KINDS: dict[Pattern, str] = {
    "inputs": "covariate_shift",
    "inputs_only": "covariate_shift",
    "inputs_with_ordinary_outputs": "covariate_shift",
    "class_balance": "label_shift",
    "inputs_and_outputs": "covariate_shift",
    "inputs_or_class_balance": "covariate_or_label_shift",
    "outputs_only": "output_shift",
    "outputs_with_ordinary_inputs": "output_shift",
    "outputs": "unexplained_output_shift",
}
_SENTENCES: dict[Pattern, str] = {
    "inputs": "The inputs moved (covariate shift).",
    "inputs_only": (
        "The inputs moved (covariate shift), and no change was found in the model's outputs."
    ),
    "inputs_with_ordinary_outputs": (
        "The inputs moved (covariate shift). The model's outputs changed too, but within the "
        "limits set from ordinary windows."
    ),
    "class_balance": (
        "The class balance moved, and that explains the move in the inputs (label shift)."
    ),
    "inputs_and_outputs": "The inputs moved (covariate shift), and so did the model's outputs.",
    "inputs_or_class_balance": (
        "The inputs and the model's outputs both moved. Either the inputs changed (covariate "
        "shift), or only the mix of classes did (label shift)."
    ),
    "outputs_only": (
        "The outputs moved, and no change was found in the inputs: a changed model, or concept "
        "drift, which only labels can confirm."
    ),
    "outputs_with_ordinary_inputs": (
        "The outputs moved. The inputs changed too, but within the limits set from ordinary "
        "windows. The cause may be a changed model, or concept drift, which only labels can "
        "confirm."
    ),
    "outputs": (
        "The outputs moved. The inputs were not measured, so the cause may lie there or in the "
        "model."
    ),
}


class ShiftPattern(Statement):
    code: str = "shift"
    moved: Pattern

    @property
    def kind(self) -> str:
        return _KINDS[self.moved]

    def sentence(self) -> str:
        return _SENTENCES[self.moved]
