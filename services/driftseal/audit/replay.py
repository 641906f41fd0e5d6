"""Computes stored verdicts again from their Parquet files, and compares."""

from functools import partial
from pathlib import Path

from driftseal.audit.chain_span import ChainSpan
from driftseal.audit.deleted import beside_retention, prevents_replay, verified_deletions
from driftseal.audit.report import AuditReport, RetiredResult
from driftseal.audit.retired import LAST_RELEASE_BY_METHOD, RetiredExport, release_to_replay
from driftseal.audit.sources import AuditSource
from driftseal.checks.reasons import EvaluationFailed, EvaluatorDied, FigureNotWritable
from driftseal.checks.result import Result
from driftseal.contracts.canonical import sha256
from driftseal.contracts.errors import BadEvidence, BadInput
from driftseal.contracts.settings import Settings
from driftseal.contracts.spelling import listed
from driftseal.detectors.loops import expect_short_run
from driftseal.evaluator.evaluation import FAILED, Evaluation
from driftseal.infra.evidence import Archive, Signed, paths
from driftseal.infra.evidence.documents import Verdict
from driftseal.infra.evidence.signing import UNWRITABLE, payload_of


def replay_evidence(
    settings: Settings, source: AuditSource, export_to: Path | None = None
) -> AuditReport:
    """With `export_to`, windows whose methods are retired are copied there for an older release."""
    export = RetiredExport(export_to) if export_to else None
    if source.bundle:  # it has few windows, which seldom repay compiling
        expect_short_run()
    report = AuditReport()
    for archive, span in source.chains(settings, report):
        if not span.has_rows:
            raise BadInput("this bundle was made without rows, so it can only be verified")
        beside_retention(archive, span.monitor, report, partial(_replay, archive, span, export))
    return report


def _replay(
    archive: Archive, span: ChainSpan, export: RetiredExport | None, report: AuditReport
) -> None:
    _ChainReplay(archive, span, report, export).run()


class _ChainReplay:
    def __init__(
        self, archive: Archive, span: ChainSpan, report: AuditReport, export: RetiredExport | None
    ) -> None:
        self._archive = archive
        self._span = span
        self._monitor = span.monitor
        self._report = report
        self._export = export
        self._evaluation = Evaluation(archive)
        self._deletions = verified_deletions(archive, span.monitor, report)

    def run(self) -> None:
        self._report.counts["monitors"] += 1
        if self._deletions.summary and self._span.is_whole:
            self._report.counts["folded"] += self._deletions.summary.document.totals.windows
        for sequence in self._span.sequences(self._archive, self._deletions):
            with self._report.catching(self._monitor):
                self._replay_window(sequence)

    def _replay_window(self, sequence: int) -> None:
        path = paths.verdict(self._monitor, sequence)
        manifest = self._archive.manifest(self._monitor, sequence)
        stored = self._archive.verdict(manifest)
        if stored is None:
            if sequence in self._span.verdicts:
                raise BadEvidence(f"{path} is missing from the store")
            self._report.counts["not_judged"] += 1
            return
        if prevents_replay(self._archive, self._deletions, manifest, stored.document):
            self._report.counts["pruned"] += 1
            return

        _require_only_figures(stored, path)
        replayed = self._evaluation.replay(manifest, stored.document)
        if replayed.results[0].method == FAILED:
            raise BadEvidence(f"{path} cannot be replayed: {replayed.results[0].reason}")
        if _failed_in_passing(stored.document):
            self._account_for_failure(path, replayed)
            return
        self._report.counts["verdicts"] += 1
        before = _by_check_and_segment(stored.document, path)
        after = _by_check_and_segment(replayed, path)
        for key in before | after:
            self._compare(path, key, before.get(key), after.get(key))

        if self._export:
            for release in filter(None, set(map(release_to_replay, before.values()))):
                self._export.add(release, self._archive, manifest.document)

    def _account_for_failure(self, path: str, replayed: Verdict) -> None:
        """The ERROR called nothing clean and opened a case, so only hidden drift is a problem."""
        drifted = sorted({name for result in replayed.results for name in result.finding_features})
        if drifted:
            raise BadEvidence(f"{path} is an ERROR, and a replay finds drift in {listed(drifted)}")
        self._report.counts["errors_that_hid_no_drift"] += 1

    def _compare(
        self, path: str, key: tuple[str, str], stored: Result | None, replayed: Result | None
    ) -> None:
        report = self._report
        check, segment = key
        subject = f"{path}: the {check} result for {segment}"
        if stored is None:
            report.add(self._monitor, f"{subject} is not in the stored verdict")
            return
        if replayed is None:
            report.add(self._monitor, f"{subject} is not given by a replay")
            return
        release = release_to_replay(stored)
        if release:
            retired = RetiredResult(self._monitor, path, check, segment, stored.method, release)
            report.retired.append(retired)
        elif stored.signed_form() == replayed.signed_form():
            report.counts["exact_results"] += 1
        elif stored.agrees_with(replayed):
            report.counts["results_within_tolerance"] += 1
        else:
            report.add(self._monitor, f"{subject} {_difference(stored, replayed)}")


def _failed_in_passing(verdict: Verdict) -> bool:
    """For a cause in the evaluator's machine, which a replay need not meet."""
    if verdict.has_every_check:
        return False
    passing = (EvaluationFailed, EvaluatorDied)
    return any(
        result.method == FAILED
        and result.control_status == "ERROR"
        and result.finding_status == "UNKNOWN"
        and any(isinstance(reason, passing) for reason in result.reasons)
        for result in verdict.results
    )


def _require_only_figures(stored: Signed[Verdict], path: str) -> None:
    """Parsing a result drops any sentence beside its codes, so a comparison would not see one."""
    verdict = stored.document
    if any(result.method in LAST_RELEASE_BY_METHOD for result in verdict.results):
        return  # those releases signed their sentences
    if all(result.method == FAILED for result in verdict.results):
        return  # 0.1.0 worded these too, and the comparison reports each of them anyway
    if sha256(payload_of(verdict)) != stored.digest:
        raise BadEvidence(f"{path} holds more than the codes and figures of its results")


def _by_check_and_segment(verdict: Verdict, path: str) -> dict[tuple[str, str], Result]:
    """The results are read back from canonical JSON, so that equal values mean equal bytes."""
    try:
        results = Verdict.model_validate_json(payload_of(verdict)).results
    except UNWRITABLE:
        raise BadEvidence(f"{path} cannot be replayed: {FigureNotWritable().sentence()}") from None
    by_key = {(result.check, result.segment): result for result in results}
    if len(by_key) < len(results):
        raise BadEvidence(f"{path} repeats a result")
    return by_key


def _difference(stored: Result, replayed: Result) -> str:
    before = stored.signed_form()
    after = replayed.signed_form()
    differing = [key for key in before | after if before.get(key) != after.get(key)]
    for key in ("method", "finding_status", "control_status"):
        if key in differing:
            return f"has the {key} {before.get(key)}, and a replay has {after.get(key)}"
    return "differs in " + ", ".join(differing)
