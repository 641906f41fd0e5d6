"""Deletes old windows' rows at a person's command, after a signed record has said which."""

from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

from driftseal.audit.database_crosscheck import crosschecked_span, times_that_cases_need
from driftseal.audit.report import AuditReport
from driftseal.audit.retention.chain import ListedChain, ListedWindow, revisions_in_database
from driftseal.audit.retention.erasing import erase, row_files
from driftseal.audit.retention.needs import Needs, needs_of
from driftseal.audit.sources import chosen_monitors
from driftseal.audit.verify import verify_monitor
from driftseal.contracts.errors import Unavailable
from driftseal.contracts.settings import Settings
from driftseal.infra.database import Database
from driftseal.infra.evidence import Archive, Signer, load_signer, paths, sign
from driftseal.infra.evidence.documents import Pruning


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
                revisions = revisions_in_database(connection, name)
                case_times = times_that_cases_need(connection, name)
            # A gap in the database is no problem here: a window that it lacks is not pruned.
            verify_monitor(archive, replace(span, expects_all=False), report)
            if report.has_problem_with(name):
                continue
            with report.catching(name):
                chain = ListedChain(archive, name, revisions)
                pruned.append(_prune(chain, needs_of(chain, case_times), before, signer))
    return pruned, report


def _prune(chain: ListedChain, needs: Needs, before: datetime, signer: Signer | None) -> Pruned:
    """Without a signer it only counts."""
    to_record = []
    prefixes = set()
    kept_for_cases = 0
    for window in chain.windows:
        newest = chain.manifest(window.revisions[-1])
        if window in needs.in_use or not window.has_rows or newest.document.sealed_at >= before:
            continue
        # An earlier run may have ended before it deleted the files.
        if not chain.deletions.has_lost_rows(newest):
            if window in needs.rows:
                kept_for_cases += 1
                continue
            to_record.append(window)
        prefixes.add(paths.rows_prefix(window.start))
    files = row_files(chain.archive, chain.monitor, prefixes.__contains__)

    locked = 0
    if signer:
        if to_record:
            _record(chain, to_record, signer)
        locked = erase(chain.archive, files)
    return Pruned(chain.monitor, len(to_record), len(files) - locked, kept_for_cases, locked)


def _record(chain: ListedChain, windows: list[ListedWindow], signer: Signer) -> None:
    """Raises `Unavailable` if another process has added a record meanwhile."""
    earlier = chain.deletions.records
    record = Pruning(
        monitor=chain.monitor,
        number=len(earlier),
        previous=earlier[-1].digest if earlier else None,
        pruned_at=datetime.now(UTC),
        manifests=[revision.digest for window in windows for revision in window.revisions],
    )
    path = paths.pruning(chain.monitor, record.number)
    if not chain.archive.store.create(path, sign(record, signer).data):
        raise Unavailable(f"another `driftseal prune` is at work on {chain.monitor}")
