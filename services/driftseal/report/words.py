"""A result as a whole, in plain words. Drift is change, so nothing here calls it damage."""

from typing import Literal, get_args

from driftseal.contracts.documents import Attestation, Counts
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


def lag_in_words(lagging: dict[str, int]) -> str:
    """`lagging` has the seconds that each producer runs behind."""
    producer_id = max(lagging, key=lagging.__getitem__)
    seconds = lagging[producer_id]
    who = f"the producer {producer_id}" if producer_id else "a sender without a producer id"
    amount = counted(round(seconds / 60), "minute") if seconds >= 90 else counted(seconds, "second")
    return f"windows wait for {who}, whose clock or rows run {amount} behind"


def loss_in_words(counts: Counts, attestation: Attestation) -> str:
    """A bound as a bound, and an unknown as unknown."""
    least = attestation.lost_at_least
    if not attestation.bounds_loss:
        return f"at least {least:,}" if least else "unknown"
    if least == counts.lost:
        return f"{least:,}"
    return f"{least:,} to {counts.lost:,}" if least else f"at most {counts.lost:,}"
