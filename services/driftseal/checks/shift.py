"""What kind of shift a segment shows, from all of its checks together."""

from collections.abc import Sequence
from typing import Literal

from driftseal.checks.result import Movement, Result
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
        "The inputs moved (covariate shift). The model's outputs changed too, but no more than "
        "in ordinary windows."
    ),
    "class_balance": (
        "The class balance moved, and that explains the move in the inputs (label shift)."
    ),
    "inputs_and_outputs": "The inputs moved (covariate shift), and so did the model's outputs.",
    "inputs_or_class_balance": (
        "The inputs and the model's outputs both moved: covariate shift, or label shift if each "
        "class is as it was, which could not be shown."
    ),
    "outputs_only": (
        "The outputs moved, and no change was found in the inputs: a changed model, or concept "
        "drift, which only labels can confirm."
    ),
    "outputs_with_ordinary_inputs": (
        "The outputs moved. The inputs changed too, but no more than in ordinary windows, so the "
        "cause may be a changed model, or concept drift, which only labels can confirm."
    ),
    "outputs": (
        "The outputs moved. The inputs were not measured, so the cause may lie there or in the "
        "model."
    ),
}


class ShiftPattern(Statement):
    code: str = "shift"
    moved: Pattern

    def sentence(self) -> str:
        return _SENTENCES[self.moved]


def with_shift(results: list[Result]) -> list[Result]:
    """One segment's results. Those that show drift in inputs or outputs gain the kind of shift."""
    if not any(result.finding_features for result in results):
        return results
    movements = [result.movement() for result in results]
    pattern = _pattern(movements)
    if pattern is None:
        return results
    described = []
    for result, movement in zip(results, movements, strict=True):
        if any(movement.inputs) or any(movement.outputs):
            result = result.but(
                shift=_KINDS[pattern], shift_explanation=ShiftPattern(moved=pattern)
            )
        described.append(result)
    return described


def _pattern(movements: Sequence[Movement]) -> Pattern | None:
    inputs = {moved for each in movements for moved in each.inputs}
    outputs = {moved for each in movements for moved in each.outputs}
    if True not in inputs:
        if True not in outputs:
            return None
        if inputs != {False}:
            return "outputs"
        if any(each.inputs_within_ordinary for each in movements):
            return "outputs_with_ordinary_inputs"
        return "outputs_only"

    balance_moved = any(each.class_balance_moved for each in movements)
    classes_alike = {each.classes_alike for each in movements} - {None}
    has_unfamiliar_rows = any(each.has_unfamiliar_rows for each in movements)
    if balance_moved and classes_alike == {True} and not has_unfamiliar_rows:
        return "class_balance"
    if True in outputs or balance_moved:
        return "inputs_and_outputs" if classes_alike else "inputs_or_class_balance"
    if outputs != {False}:
        return "inputs"
    if any(each.outputs_within_ordinary for each in movements):
        return "inputs_with_ordinary_outputs"
    return "inputs_only"
