"""What kind of shift a segment shows, in plain words, from all of its checks together."""

from collections.abc import Sequence

from driftseal.contracts.policy.embedding import OUTPUT_TESTS
from driftseal.contracts.results import Result

_INPUT_CHECKS, _OUTPUT_CHECKS = ("input", "embedding", "ood"), ("output", "topk")
_WORDS = {
    "covariate_shift": "The inputs moved (covariate shift).",
    "covariate_shift_only": "The inputs moved (covariate shift), and no change was found in the model's outputs.",
    "label_shift": "The class balance moved, and that explains the move in the inputs (label shift).",
    "classes_changed": "The inputs moved (covariate shift), and so did the model's outputs.",
    "classes_unknown": "The inputs and the model's outputs both moved: covariate shift, or label shift if each class "
    "is as it was, which could not be shown.",
    "output_shift": "The outputs moved, and no change was found in the inputs: a changed model, or concept "
    "drift, which only labels can confirm.",
    "inputs_unknown": "The outputs moved. The inputs were not measured, so the cause may lie there or in the model.",
}
_KINDS = {
    "covariate_shift_only": "covariate_shift",
    "classes_changed": "covariate_shift",
    "classes_unknown": "covariate_or_label_shift",
    "inputs_unknown": "unexplained_output_shift",
}


def with_reading(results: list[Result]) -> list[Result]:
    """One segment's results. Those with findings gain `shift`, the kind, and `reading`, the words."""
    if (case := _case(results)) is None:
        return results
    fields = {"shift": _KINDS.get(case, case), "reading": _WORDS[case]}
    return [r | fields if r["finding_features"] and r["check"] != "coverage" else r for r in results]


def _case(results: Sequence[Result]) -> str | None:
    inputs, outputs, classes = [], [], {}
    for result in results:
        found, passed = set(result["finding_features"]), result["control_status"] == "PASS"
        if result["check"] == "embedding":
            classes, tests = result.get("classes", {}), result.get("tests", {}).keys()
            if tests & set(OUTPUT_TESTS):
                outputs.append(_moved(found & set(OUTPUT_TESTS), passed))
            if tests - set(OUTPUT_TESTS) or not tests:
                inputs.append(_moved(found - set(OUTPUT_TESTS), passed))
        elif result["check"] in _INPUT_CHECKS + _OUTPUT_CHECKS:
            (inputs if result["check"] in _INPUT_CHECKS else outputs).append(_moved(found, passed))

    if not any(inputs):
        return None if not any(outputs) else "output_shift" if set(inputs) == {False} else "inputs_unknown"
    has_unfamiliar = any(r["check"] == "ood" and r["finding_features"] for r in results)
    if classes.get("balance_moved") and classes["alike"] and not has_unfamiliar:
        return "label_shift"
    if any(outputs) or classes.get("balance_moved"):
        return "classes_changed" if classes.get("alike") is not None else "classes_unknown"
    return "covariate_shift_only" if set(outputs) == {False} else "covariate_shift"


def _moved(findings: set[str], passed: bool) -> bool | None:
    """None where a check has no verdict."""
    return True if findings else False if passed else None
