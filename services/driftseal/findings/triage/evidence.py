"""What stands behind a case: its run of windows, and one window's verified result."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, select

from driftseal.contracts.documents import Manifest, Verdict
from driftseal.contracts.errors import BadEvidence, Unavailable
from driftseal.contracts.policy import Policy
from driftseal.contracts.policy.embedding import EmbeddingPolicy
from driftseal.contracts.policy.input import InputPolicy
from driftseal.contracts.policy.ood import OodPolicy
from driftseal.contracts.policy.output import OutputPolicy
from driftseal.contracts.policy.topk import TopKPolicy
from driftseal.contracts.results import Result
from driftseal.evidence import Archive, Signed
from driftseal.findings.errors import NotFound
from driftseal.findings.storage.sealed import read_sealed
from driftseal.findings.storage.tables import results, windows
from driftseal.findings.triage.case import Case

_BEFORE, _AFTER = 72, 24


@dataclass(frozen=True)
class Evidence:
    result: Result
    verdict: Signed[Verdict]
    manifest: Signed[Manifest] | None  # its topic may lag behind the verdict's
    policy: Policy | None

    @property
    def p_value(self) -> float | None:
        """The check's own, corrected for its many tests. Failing that, the least among the tests that found drift."""
        result = self.result
        tests = [*result.get("feature_results", []), *result.get("tests", {}).values()]
        found = [test for test in tests if test.get("finding") or test.get("drift")] or tests or [result]
        least = min((test["p_value"] for test in found if test.get("p_value") is not None), default=None)
        corrected: float | None = result.get("corrected_p_value", least)
        return corrected

    def floor(self, feature: str) -> float | None:
        """The least effect at which this feature's main test is a finding, where the policy states one."""
        match self.policy and getattr(self.policy, self.result["check"]):
            case InputPolicy() as rules:
                return (
                    rules.minimum_ks_distance if feature in rules.numeric_features else rules.categorical_js_threshold
                )
            case OutputPolicy(numbers=numbers) as rules:
                return (
                    numbers.minimum_ks_distance if numbers and feature in numbers.watch else rules.maximum_js_distance
                )
            case TopKPolicy() as rules:
                return rules.minimum_ks_distance
            case EmbeddingPolicy(minimum_effects=floors) | OodPolicy(minimum_effects=floors):
                return next(
                    (floor for test, floor in floors.items() if test == feature), min(floors.values(), default=None)
                )
        return None


def windows_around(connection: Connection, case: Case, sequence: int) -> list[Row[Any]]:
    """The newest revision of each, in order of time."""
    stored = select(windows.c.stored).filter_by(monitor=case.monitor, sequence=results.c.sequence).scalar_subquery()
    query = select(*results.c["sequence", "window_start", "finding_status", "effect"], stored.label("stored"))
    query = query.filter_by(monitor=case.monitor, segment=case.segment, check_name=case.check)
    query = query.where(results.c.sequence.between(sequence - _BEFORE, sequence + _AFTER)).order_by(results.c.sequence)
    newest = {row.window_start: row for row in connection.execute(query)}
    return [newest[start] for start in sorted(newest)]


def evidence_for(connection: Connection, archive: Archive, case: Case, sequence: int) -> Evidence:
    """Raises `BadEvidence` when a signature, or the link from verdict to manifest, does not hold."""
    verdict = read_sealed(connection, archive.trust, Verdict, case.monitor, sequence)
    ours = (r for r in verdict.document.results if (r["segment"], r["check"]) == (case.segment, case.check))
    if (result := next(ours, None)) is None:
        raise NotFound(f"window {sequence} has no result for this case")
    try:
        manifest = read_sealed(connection, archive.trust, Manifest, case.monitor, sequence)
    except NotFound:
        manifest = None
    if manifest and manifest.digest != verdict.document.manifest:
        raise BadEvidence("the verdict was signed for another manifest")
    try:
        policy = archive.policy(case.monitor, verdict.document.policy).document.policy
    except (BadEvidence, Unavailable):  # the page says so, and shows the rest
        policy = None
    return Evidence(result, verdict, manifest, policy)
