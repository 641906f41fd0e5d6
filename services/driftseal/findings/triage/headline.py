"""The sentence on top of a case, in the queue and in every alert."""

import logging

from driftseal import report
from driftseal.contracts.results import Result
from driftseal.report.spelling import counted, shortened

log = logging.getLogger(__name__)

_LENGTH = 600


def headline(result: Result, drifted: list[str]) -> str:
    """`drifted` has the worst feature first."""
    if not drifted:
        return shortened(f"No verdict: {result.get('reason') or 'nothing was measured'}.", _LENGTH)
    worst, *others = drifted
    if result["check"] in ("topk", "embedding"):  # their features are statistics, whose names say little
        what = f"{report.check_title(result['check'])} drifted."
    elif result["check"] == "ood":
        what = "More inputs than usual are unfamiliar."
    else:
        what = f"{worst} drifted{', with ' + counted(len(others), 'other feature') if others else ''}."
    return shortened(f"{what} {result.get('readings', {}).get(worst) or _from_chart(result, worst)}".strip(), _LENGTH)


def _from_chart(result: Result, feature: str) -> str:
    """Only this feature is put into words, since a table may have thousands."""
    details = [detail for detail in result.get("feature_results", []) if detail["feature"] == feature]
    charts = {name: chart for name, chart in result.get("charts", {}).items() if name == feature}
    try:
        return report.features(result | {"finding_features": [feature], "feature_results": details, "charts": charts})[
            0
        ].sentence
    except Exception:  # a case without its sentence is better than no case
        log.exception("cannot describe the %s result", result["check"])
        return ""
