"""A result as a whole, in plain words. Drift is change, so nothing here calls it damage."""

from typing import Literal, get_args

from driftseal.checks.cause import Cause
from driftseal.checks.result import Result
from driftseal.contracts.names import BREAKS, COVERAGE
from driftseal.contracts.spelling import counted, listed
from driftseal.contracts.windows import Attestation, Counts
from driftseal.policy import CHECKS

State = Literal["clean", "waiting", "unmeasured", "drifting"]
STATES: tuple[State, ...] = get_args(State)  # the worst last


def check_title(check: str) -> str:
    """What people call a check, such as "Inputs"."""
    return CHECKS[check].title if check in CHECKS else check.capitalize()


def state(result: Result) -> State:
    """Drift in any feature outranks the lack of a verdict on others."""
    if result.finding_features:
        return "drifting"
    if result.is_waiting:
        return "waiting"
    return "clean" if result.finding_status == "NO_FINDING" else "unmeasured"


def shift_in_words(result: Result) -> str | None:
    """What the drift looks like, from all the checks of the result's segment together."""
    return result.shift_explanation.sentence() if result.shift_explanation else None


def summary(result: Result) -> str:
    """A sentence or two: what drifted, worst first, and what could not be measured."""
    outcome = _outcome(result)
    return f"{outcome} {result.sample.sentence()}" if result.sample else outcome


def _outcome(result: Result) -> str:
    if result.finding_features:
        gap = f" Not all was measured: {result.reason}." if result.reasons else ""
        verb = "changed suddenly" if result.check == BREAKS else "drifted"
        return f"{listed(result.worst_first)} {verb}.{gap}"
    if state(result) != "clean":
        return no_verdict(result)
    rows = counted(result.rows, "row")
    if result.check == COVERAGE:
        return f"Enough of the traffic was seen: {rows}."
    return f"No {'sudden change' if result.check == BREAKS else 'drift'} in {rows}."


def examples_in_words(cause: Cause, most: int = 3) -> str:
    """Empty for a cause without examples."""
    if cause.examples:
        return f"See {', '.join(cause.examples[:most])}."
    numbers = ", ".join(map(str, cause.row_numbers[:most]))
    return f"See rows {numbers}, counted from 0." if numbers else ""


def no_verdict(result: Result) -> str:
    return f"No verdict: {result.reason or 'nothing was measured'}."


def lag_in_words(lagging: dict[str, int]) -> str:
    """`lagging` has the seconds that each producer runs behind, or has been silent."""
    producer_id = max(lagging, key=lagging.__getitem__)
    seconds = lagging[producer_id]
    who = f"the producer {producer_id}" if producer_id else "a sender without a producer id"
    amount = counted(seconds, "second")
    if seconds >= 90:
        amount = counted(round(seconds / 60), "minute")
    return f"windows wait for {who}, which is silent or runs {amount} behind"


def loss_in_words(counts: Counts, attestation: Attestation) -> str:
    """How many rows were lost: a count, a range or a bound, as far as that is known."""
    least = attestation.lost_at_least
    if not attestation.bounds_loss:
        return f"at least {least:,}" if least else "unknown"
    if least == counts.lost:
        return f"{least:,}"
    return f"{least:,} to {counts.lost:,}" if least else f"at most {counts.lost:,}"
