"""How severe a case is, by its policy."""

from driftseal.policy import Policy
from driftseal.policy.severity import Severity

_GRADES: tuple[Severity, ...] = ("critical", "high", "medium")


def thresholds(policy: Policy | None) -> dict[Severity, float]:
    """The least effect of each severity, highest first."""
    return (
        {grade: getattr(policy.severity, grade) for grade in _GRADES}
        if policy and policy.severity
        else {}
    )


def of_drift(policy: Policy | None, effect: float | None) -> Severity:
    if effect is None or not (grades := thresholds(policy)):
        return "medium"
    return next((grade for grade, least in grades.items() if effect >= least), "low")


def of_gap(policy: Policy | None) -> Severity:
    return policy.severity.unmeasured if policy and policy.severity else "medium"
