"""What kind of shift a segment shows, from all of its checks together."""

from collections.abc import Sequence

from driftseal.checks.result import Movement, Result
from driftseal.checks.shift_pattern import Pattern, ShiftPattern


def with_shift(results: list[Result]) -> list[Result]:
    """One segment's results. Those that show drift in inputs or outputs gain the kind of shift."""
    if not any(result.finding_features for result in results):
        return results
    movements = [result.movement() for result in results]
    pattern = _pattern(movements)
    if pattern is None:
        return results
    shift = ShiftPattern(moved=pattern)
    described = []
    for result, movement in zip(results, movements, strict=True):
        if "moved" in (movement.inputs, movement.outputs):
            result = result.but(shift=shift.kind, shift_explanation=shift)
        described.append(result)
    return described


def _pattern(movements: Sequence[Movement]) -> Pattern | None:
    inputs = {each.inputs for each in movements} - {None}
    outputs = {each.outputs for each in movements} - {None}
    if "moved" not in inputs:
        if "moved" not in outputs:
            return None
        if inputs != {"steady"}:
            return "outputs"
        if any(each.inputs_within_ordinary for each in movements):
            return "outputs_with_ordinary_inputs"
        return "outputs_only"

    balance_moved = any(each.class_balance_moved for each in movements)
    classes_alike = {each.classes_alike for each in movements} - {None}
    has_unfamiliar_rows = any(each.has_unfamiliar_rows for each in movements)
    if balance_moved and classes_alike == {True} and not has_unfamiliar_rows:
        return "class_balance"
    if "moved" in outputs or balance_moved:
        return "inputs_and_outputs" if classes_alike else "inputs_or_class_balance"
    if outputs != {"steady"}:
        return "inputs"
    if any(each.outputs_within_ordinary for each in movements):
        return "inputs_with_ordinary_outputs"
    return "inputs_only"
