"""Stored verdicts, computed again from the Parquet files and compared."""

from driftseal.audit import AuditReport, ChainSpan
from driftseal.audit.prune import pruned_manifests, prunings
from driftseal.audit.report import RetiredResult
from driftseal.audit.retired_methods import RETIRED_METHODS
from driftseal.checks.reasons import FigureNotWritable
from driftseal.checks.result import Result
from driftseal.contracts.canonical import sha256
from driftseal.contracts.errors import BadEvidence
from driftseal.evaluator.evaluation import FAILED, Evaluation
from driftseal.infra.evidence import Archive, Signed, paths
from driftseal.infra.evidence.documents import Manifest, Verdict
from driftseal.infra.evidence.signing import UNWRITABLE, payload_of


def replay_monitor(archive: Archive, scope: ChainSpan, report: AuditReport) -> None:
    monitor, evaluation, pruned = scope.monitor, Evaluation(archive), set()
    report.counts["monitors"] += 1
    with report.noting(monitor):
        pruned = pruned_manifests(prunings(archive, monitor))
    for sequence in scope.sequences(archive):
        with report.noting(monitor):
            manifest = archive.manifest(monitor, sequence)
            if (stored := archive.verdict(manifest)) is None:
                if sequence in scope.verdicts:
                    raise BadEvidence(
                        f"{paths.verdict(monitor, sequence)} is missing from the store"
                    )
                report.counts["not_judged"] += 1
            elif manifest.digest in pruned:
                report.counts["pruned"] += 1
            else:
                _require_only_figures(stored)
                _compare(manifest, stored.document, evaluation.verdict(manifest), report)


def _require_only_figures(stored: Signed[Verdict]) -> None:
    """Reading a result drops any sentence beside its codes, so a comparison would not see one."""
    verdict = stored.document
    if any(result.method in RETIRED_METHODS for result in verdict.results):
        return
    if sha256(payload_of(verdict)) != stored.digest:
        path = paths.verdict(verdict.window.monitor, verdict.sequence)
        raise BadEvidence(f"{path} holds more than the codes and figures of its results")


def _compare(
    manifest: Signed[Manifest], stored: Verdict, replayed: Verdict, report: AuditReport
) -> None:
    monitor = manifest.document.window.monitor
    path = paths.verdict(monitor, manifest.document.sequence)
    if replayed.results[0].method == FAILED:
        raise BadEvidence(f"{path} cannot be replayed: {replayed.results[0].reason}")
    report.counts["verdicts"] += 1
    before = _by_place(stored, path)
    after = _by_place(replayed, path)
    for check, segment in before | after:
        was = before.get((check, segment))
        now = after.get((check, segment))
        subject = f"{path}: the {check} result for {segment}"
        if was is None:
            report.add(monitor, f"{subject} is not in the stored verdict")
        elif now is None:
            report.add(monitor, f"{subject} is not given by a replay")
        elif was.method in RETIRED_METHODS and was.method.partition("/")[0] == check:
            release = RETIRED_METHODS[was.method]
            report.retired.append(RetiredResult(monitor, path, check, segment, was.method, release))
        elif was.signed_form() == now.signed_form():
            report.counts["exact_results"] += 1
        elif was.agrees_with(now):
            report.counts["results_within_tolerance"] += 1
        else:
            report.add(monitor, f"{subject} {_difference(was, now)}")


def _by_place(verdict: Verdict, path: str) -> dict[tuple[str, str], Result]:
    """As they are read back from canonical JSON, so that equal values here are equal bytes."""
    try:
        results = Verdict.model_validate_json(payload_of(verdict)).results
    except UNWRITABLE:
        raise BadEvidence(f"{path} cannot be replayed: {FigureNotWritable().sentence()}") from None
    by_place = {(result.check, result.segment): result for result in results}
    if len(by_place) < len(results):
        raise BadEvidence(f"{path} repeats a result")
    return by_place


def _difference(stored: Result, replayed: Result) -> str:
    was = stored.signed_form()
    now = replayed.signed_form()
    keys = [key for key in was | now if was.get(key) != now.get(key)]
    for key in ("method", "finding_status", "control_status"):
        if key in keys:
            return f"has the {key} {was.get(key)}, and a replay has {now.get(key)}"
    return "differs in " + ", ".join(keys)
