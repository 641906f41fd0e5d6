"""Deletes old windows' rows, after a signed record has said which."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import closing
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from driftseal.audit.database_crosscheck import TimeSpan, crosschecked_span, times_that_cases_need
from driftseal.audit.pruning_records import pruned_manifests, prunings, record_pruning
from driftseal.audit.report import AuditReport
from driftseal.audit.sources import chosen_monitors
from driftseal.audit.verify import verify_monitor
from driftseal.contracts.settings import Settings
from driftseal.contracts.windows import WindowId
from driftseal.infra.database import Database
from driftseal.infra.evidence import Archive, Signed, Signer, load_signer, paths
from driftseal.infra.evidence.documents import Manifest

Revisions = list[Signed[Manifest]]  # of one window, oldest first


class Pruned(NamedTuple):
    monitor: str
    windows: int
    files: int
    kept_for_cases: int
    locked_files: int  # that the store would not delete yet. A later run tries again.


def prune_evidence(
    settings: Settings, monitor: str | None, before: datetime, dry_run: bool
) -> tuple[list[Pruned], AuditReport]:
    """Prunes the windows that were last sealed before a moment, of one monitor or of all.

    A monitor that does not verify is left as it is, and the report says why: a record of pruning
    must never excuse evidence that was already gone or changed.
    """
    archive = Archive.open(settings)
    signer = None if dry_run else load_signer(settings, archive.trust, "policy")
    report = AuditReport()
    pruned = []
    with closing(Database.open(settings)) as database:
        for name in chosen_monitors(archive.monitors(), monitor):
            with database.reading() as connection:
                span = crosschecked_span(connection, name)
                needed = times_that_cases_need(connection, name)
            # A gap in the database is no problem here: a window that it lacks is not pruned.
            verify_monitor(archive, replace(span, expects_all=False), report)
            if report.has_problem_with(name):
                continue
            with report.catching(name):
                old = list(_old_windows(archive, name, before, span.verdicts))
                pruned.append(_prune(archive, name, old, needed, signer))
    return pruned, report


def _old_windows(
    archive: Archive, monitor: str, before: datetime, judged: Collection[int]
) -> Iterator[Revisions]:
    """Those with rows that no revision or new case can need.

    `judged` has the sequence numbers whose verdicts are in the database.
    """
    by_start: dict[datetime, Revisions] = defaultdict(list)
    for signed in archive.manifests(monitor):
        by_start[signed.document.window.start].append(signed)
    ends = [revisions[0].document.window.end for revisions in by_start.values()]
    closed_until = max(ends, default=before)

    for revisions in by_start.values():
        newest = revisions[-1].document
        if _can_be_amended(archive, newest, closed_until):
            return  # so can all later ones, since the assembler releases windows in order
        has_rows = any(signed.document.files for signed in revisions)
        # Until the database has a window's verdicts, a case may still open on it.
        is_judged = all(signed.document.sequence in judged for signed in revisions)
        if newest.sealed_at < before and has_rows and is_judged:
            yield revisions


def _can_be_amended(archive: Archive, manifest: Manifest, closed_until: datetime) -> bool:
    policy = archive.policy(manifest.window.monitor, manifest.policy).document.policy
    _, rules = policy.require_publishable()
    return closed_until - manifest.window.end <= timedelta(microseconds=rules.late_limit)


def _prune(
    archive: Archive,
    monitor: str,
    old: list[Revisions],
    needed: Collection[TimeSpan],
    signer: Signer | None,
) -> Pruned:
    """Without a signer it only counts."""
    records = prunings(archive, monitor)
    recorded = pruned_manifests(records)
    to_record = []
    to_delete = []
    for revisions in old:
        newest = revisions[-1]
        if newest.digest in recorded:  # an earlier run may have ended before it deleted the files
            to_delete.append(newest.document.window)
        elif not _overlaps(newest.document.window, needed):
            to_delete.append(newest.document.window)
            to_record.append(revisions)
    files = _row_files(archive, monitor, to_delete)

    locked = 0
    if signer:
        digests = [signed.digest for revisions in to_record for signed in revisions]
        if digests:
            record_pruning(archive, monitor, records, digests, signer)
        for path in files:
            if not archive.store.erase(path):
                locked += 1
    return Pruned(
        monitor=monitor,
        windows=len(to_record),
        files=len(files) - locked,
        kept_for_cases=len(old) - len(to_delete),
        locked_files=locked,
    )


def _overlaps(window: WindowId, spans: Collection[TimeSpan]) -> bool:
    return any(since < window.end and window.start < until for since, until in spans)


def _row_files(archive: Archive, monitor: str, windows: list[WindowId]) -> list[str]:
    """Found by name, so that files which a crash left and no manifest lists are among them."""
    folder = paths.window_rows(monitor)
    prefixes = {paths.rows_prefix(window.start) for window in windows}
    files = []
    for name in archive.store.names(folder):
        start, dash, _ = name.partition("-")
        if start + dash in prefixes:
            files.append(f"{folder}/{name}")
    return files
