"""How severe a case is, by its policy."""

from driftseal.checks.coverage.result import NoRows
from driftseal.checks.result import Result
from driftseal.contracts.names import BREAKS, COVERAGE
from driftseal.policy import Policy
from driftseal.policy.severity import Severity


def thresholds(policy: Policy | None) -> dict[Severity, float]:
    """The least effect of each severity, highest first."""
    if not policy or not policy.severity:
        return {}
    severity = policy.severity
    return {"critical": severity.critical, "high": severity.high, "medium": severity.medium}


def of_drift(policy: Policy | None, effect: float | None) -> Severity:
    """It is "medium" without an effect, or without the policy's thresholds."""
    grades = thresholds(policy)
    if effect is None or not grades:
        return "medium"
    for grade, least in grades.items():
        if effect >= least:
            return grade
    return "low"


def of_finding(policy: Policy | None, result: Result, outputs_moved: bool) -> Severity:
    """A break is at least medium. Where breaks are looked for, slow drift of the inputs is low.

    If the outputs move with it, it is as severe as its impact on them, where that is known.
    """
    grade = of_drift(policy, result.effect)
    if result.check == BREAKS:
        grade = of_drift(policy, _weight_of_break(result, outputs_moved))
        return "medium" if grade == "low" else grade
    is_of_inputs = result.check == COVERAGE or result.movement().inputs == "moved"
    if not (policy and policy.breaks and is_of_inputs):
        return grade
    if not outputs_moved:
        return "low"
    impact = result.causes[0].impact if result.causes else None
    return grade if impact is None else of_drift(policy, impact)


def _weight_of_break(result: Result, outputs_moved: bool) -> float | None:
    """Its impact, where that is known. If the outputs did move, it is no less than its effect."""
    impacts = [cause.impact for cause in result.causes if cause.impact is not None]
    if impacts and len(impacts) == len(result.causes) and not outputs_moved:
        return max(impacts)
    return max([result.effect or 0, *impacts]) if impacts else result.effect


def of_gap(policy: Policy | None, result: Result | None = None) -> Severity:
    """Of a case in which something could not be measured.

    Where quiet hours are known, a silence is a break of the whole feed, and at least high. While
    they are being learned it may be only a night, and is low.
    """
    grade = policy.severity.unmeasured if policy and policy.severity else "medium"
    if not policy or not result or result.reasons != [NoRows()]:
        return grade
    if policy.breaks:
        return "critical" if grade == "critical" else "high"
    is_of_runs = policy.window is not None and policy.window.clock == "run"
    return "low" if policy.learning and not is_of_runs else grade
