"""What the stored verdicts say of the windows that a new baseline could be made from."""

import math

from driftseal.checks.result import Result
from driftseal.checks.statement import are_blind_spots
from driftseal.contracts.errors import BadInput
from driftseal.contracts.names import BREAKS, SUPPORTING_CHECKS, WHOLE_WINDOW
from driftseal.contracts.spelling import listed
from driftseal.contracts.windows import WindowId
from driftseal.infra.evidence import Archive, Signed
from driftseal.infra.evidence.documents import Manifest

_WINDOWS_OF_THE_PRESENT = 3
_NOT_OF_A_BASELINE = {*SUPPORTING_CHECKS, "learning"}


def latest_run_of_drift(
    archive: Archive, manifests: list[Signed[Manifest]], baseline: str
) -> list[Signed[Manifest]]:
    """From the first window with drift from this baseline, after the last without any."""
    first = None
    for position in reversed(range(len(manifests))):
        manifest = manifests[position]
        if _baseline_of(archive, manifest.document) != baseline:
            break
        results = _results(archive, manifest)
        if any(result.finding_features for result in results):
            first = position
        elif _is_measured(results):
            break
    if first is None:
        raise BadInput(
            "the latest windows show no drift from the baseline that is already in force: "
            "say where the new normal begins with --since"
        )
    return manifests[first:]


def ended_incidents(archive: Archive, manifests: list[Signed[Manifest]]) -> dict[WindowId, str]:
    """The windows with drift that the newest ones no longer show, each with its features."""
    drift_of = {}
    for manifest in manifests:
        results = _results(archive, manifest)
        drift = _drifted(results)
        if drift or _is_measured(results):
            drift_of[manifest.document.window] = drift
    newest = min(_WINDOWS_OF_THE_PRESENT, math.ceil(len(drift_of) / 2))
    present = set().union(*list(drift_of.values())[-newest:])
    ended = {window: sorted(drift - present) for window, drift in drift_of.items()}
    return {window: listed(features) for window, features in ended.items() if features}


def _baseline_of(archive: Archive, manifest: Manifest) -> str:
    return archive.policy(manifest.window.monitor, manifest.policy).document.baseline


def _results(archive: Archive, manifest: Signed[Manifest]) -> list[Result]:
    verdict = archive.verdict(manifest)
    return list(verdict.document.results) if verdict else []


def _is_measured(results: list[Result]) -> bool:
    """Whether each check of a baseline judged all rows. A thin segment may never be judged."""
    judging = [
        result
        for result in results
        if result.segment == WHOLE_WINDOW and result.check not in _NOT_OF_A_BASELINE
    ]
    return bool(judging) and all(
        not result.reasons or are_blind_spots(result.reasons) for result in judging
    )


def _drifted(results: list[Result]) -> set[str]:
    """Without breaks, which show only where a change begins."""
    lasting = [result for result in results if result.check != BREAKS]
    return {feature for result in lasting for feature in result.finding_features}
