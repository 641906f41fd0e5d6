"""A result as a whole, in plain words. Drift is change, so nothing here calls it damage."""

from typing import Literal, get_args

from driftseal.contracts.results import Result
from driftseal.report.spelling import counted, listed

State = Literal["clean", "unmeasured", "drifting"]
STATES: tuple[State, ...] = get_args(State)  # the worst last

_TITLES = {
    "coverage": "Coverage",
    "input": "Inputs",
    "output": "Outputs",
    "topk": "Token probabilities",
    "embedding": "Embeddings",
    "ood": "Unfamiliar inputs",
}


def check_title(check: str) -> str:
    return _TITLES.get(check, check.capitalize())


def state(result: Result) -> State:
    if result["finding_features"]:
        return "drifting"
    return "clean" if result["finding_status"] == "NO_FINDING" else "unmeasured"


def reading(result: Result) -> str | None:
    """What the drift looks like, from all the checks of the result's segment together."""
    text: str | None = result.get("reading")
    return text


def summary(result: Result) -> str:
    """A sentence or two: what drifted, worst first, and what could not be measured."""
    effects, reason = result.get("effects", {}), result.get("reason")
    if drifted := sorted(result["finding_features"], key=lambda name: -effects.get(name, 0)):
        told = [f"{listed(drifted)} drifted."]
        return " ".join([*told, *([f"Not all was measured: {reason}."] if reason else [])])
    if state(result) == "unmeasured":
        return f"No verdict: {reason or 'nothing was measured'}."
    rows = counted(result.get("rows", 0), "row")
    return f"Enough of the traffic was seen: {rows}." if result["check"] == "coverage" else f"No drift in {rows}."
