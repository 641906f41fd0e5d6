"""Stored verdicts, computed again from the Parquet files and compared."""

import json

from driftseal.checks.retired import RETIRED_METHODS
from driftseal.checks.tolerance import agree
from driftseal.contracts.documents import Manifest, Verdict
from driftseal.contracts.errors import BadEvidence
from driftseal.contracts.results import Result
from driftseal.evaluator.evaluation import FAILED, Evaluation
from driftseal.evidence import Archive, Signed, paths
from driftseal.evidence.audit import Report, Scope
from driftseal.evidence.audit.prune import pruned_manifests, prunings
from driftseal.evidence.audit.report import RetiredResult
from driftseal.evidence.signing import UNWRITABLE, payload_of


def replay_monitor(archive: Archive, scope: Scope, report: Report) -> None:
    monitor, evaluation, pruned = scope.monitor, Evaluation(archive), set()
    report.counts["monitors"] += 1
    with report.noting(monitor):
        pruned = pruned_manifests(prunings(archive, monitor))
    for sequence in scope.sequences(archive):
        with report.noting(monitor):
            manifest = archive.manifest(monitor, sequence)
            if (stored := archive.verdict(manifest)) is None:
                if sequence in scope.verdicts:
                    raise BadEvidence(f"{paths.verdict(monitor, sequence)} is missing from the store")
                report.counts["not_judged"] += 1
            elif manifest.digest in pruned:
                report.counts["pruned"] += 1
            else:
                _compare(manifest, stored.document, evaluation.verdict(manifest), report)


def _compare(manifest: Signed[Manifest], stored: Verdict, replayed: Verdict, report: Report) -> None:
    monitor = manifest.document.window.monitor
    path = paths.verdict(monitor, manifest.document.sequence)
    if replayed.results[0]["method"] == FAILED:
        raise BadEvidence(f"{path} cannot be replayed: {replayed.results[0]['reason']}")
    report.counts["verdicts"] += 1
    before, after = _by_place(stored), _by_place(replayed)
    for check, segment in before | after:
        was, now = before.get((check, segment), {}), after.get((check, segment), {})
        method = was.get("method", "")
        if now and method in RETIRED_METHODS and method.partition("/")[0] == check:
            release = RETIRED_METHODS[method]
            report.retired.append(RetiredResult(monitor, path, check, segment, method, release))
        elif was == now:
            report.counts["exact_results"] += 1
        elif was and now and agree(was, now):
            report.counts["results_within_tolerance"] += 1
        else:
            report.add(monitor, f"{path}: the {check} result for {segment} {_difference(was, now)}")


def _by_place(verdict: Verdict) -> dict[tuple[str, str], Result]:
    """As canonical JSON gives them back, so that equal values here are equal bytes there."""
    path = paths.verdict(verdict.window.monitor, verdict.sequence)
    try:
        results = json.loads(payload_of(verdict))["results"]
    except UNWRITABLE:
        raise BadEvidence(f"{path} cannot be replayed: a result holds a figure that JSON cannot") from None
    by_place = {(result.get("check"), result.get("segment")): result for result in results}
    if len(by_place) < len(results):
        raise BadEvidence(f"{path} repeats a result")
    return by_place


def _difference(stored: Result, replayed: Result) -> str:
    if not (stored and replayed):
        return "is not in the stored verdict" if replayed else "is not given by a replay"
    for key in ("method", "finding_status", "control_status"):
        if stored.get(key) != replayed.get(key):
            return f"has the {key} {stored.get(key)}, and a replay has {replayed.get(key)}"
    return "differs in " + ", ".join(key for key in stored | replayed if stored.get(key) != replayed.get(key))
