"""Retention of one monitor's windows, in three steps that a crash or a rival cannot harm.

1. Sign a summary, and store it under the next number. Of two rivals, only one can.
2. Put the newest summary in the place of its windows in the database.
3. Erase what the newest summary covers.

Steps 2 and 3 rest on nothing but that summary, so any later run completes them.
"""

import time
from collections import Counter
from collections.abc import Iterator
from datetime import datetime

from sqlalchemy import Connection, delete

from driftseal.audit.database_crosscheck import TimeSpan, require_summary, times_that_cases_need
from driftseal.audit.report import AuditReport
from driftseal.audit.retention.chain import ListedChain, revisions_in_database
from driftseal.audit.retention.erasing import covered_files, erase
from driftseal.audit.retention.expiry import Expiry
from driftseal.audit.retention.needs import needs_of
from driftseal.audit.retention.settings import Cutoffs
from driftseal.audit.retention.summarising import SoundWindow, next_summary
from driftseal.findings.intake import Intake
from driftseal.findings.trends.recording import prune_trends
from driftseal.infra.database import Database
from driftseal.infra.database.summaries import summary_link
from driftseal.infra.database.tables import spans
from driftseal.infra.evidence import Archive, Signer, paths, sign
from driftseal.infra.evidence.deletions import newest_summary, newest_summary_number

# For one summary, so that neither a transaction nor a turn of the service is long.
_MOST_WINDOWS = 5_000
_MOST_SECONDS = 20


class Folding:
    """Its methods raise `BadEvidence` if the monitor must be left as it is."""

    def __init__(
        self, archive: Archive, database: Database, monitor: str, cutoffs: Cutoffs, now: datetime
    ) -> None:
        self._archive = archive
        self._database = database
        self.monitor = monitor
        self._cutoffs = cutoffs
        self._now = now
        self.counts = Counter[str]()

    def count(self, report: AuditReport) -> None:
        """Finds what `steps` would delete."""
        chain, expiry = self._plan(report)
        for batch in expiry.batches():
            self._count(chain, batch)

    def steps(self, signer: Signer, report: AuditReport) -> Iterator[None]:
        """Pauses after each summary."""
        is_done = False
        while not is_done:
            is_done = self._fold_some(signer, report)
            self._apply_newest_summary()
            yield

    def _fold_some(self, signer: Signer, report: AuditReport) -> bool:
        """Stores the next summary, if any window can go. True when nothing is left to do."""
        number = newest_summary_number(self._archive, self.monitor)
        own = AuditReport()
        is_done = True
        with own.catching(self.monitor):
            chain, expiry = self._plan(own)
            going, is_done = _some_of(expiry)
            if going and self._store_summary(chain, going, signer):
                report.include(own)
                return is_done
        if newest_summary_number(self._archive, self.monitor) != number:
            return False  # a rival was first, and what seemed to be missing was its doing
        report.include(own)
        return is_done

    def _plan(self, report: AuditReport) -> tuple[ListedChain, Expiry]:
        with self._database.reading() as connection:
            known_summary = summary_link(connection, self.monitor)
            revisions = revisions_in_database(connection, self.monitor)
        chain = ListedChain(self._archive, self.monitor, revisions)
        require_summary(self.monitor, known_summary, chain.deletions.summary)
        needs = needs_of(chain, self._case_times(chain))
        expiry = Expiry(chain, needs, self._cutoffs, report)
        self.counts["kept_for_cases"] = expiry.kept_for_cases
        return chain, expiry

    def _case_times(self, chain: ListedChain) -> list[TimeSpan]:
        """An earlier run's age counts from its seals, as its event times may be far older."""
        forgotten = chain.first_sealed_before(self._cutoffs.history, doubted_are_old=False)
        history_since = forgotten[-1].end if forgotten else None
        with self._database.reading() as connection:
            return times_that_cases_need(connection, self.monitor, history_since)

    def _store_summary(self, chain: ListedChain, going: list[SoundWindow], signer: Signer) -> bool:
        """False if a rival has taken the number."""
        deletions = chain.deletions
        starts = {window.id.start for window in going}
        staying = (window.start for window in chain.windows if window.start not in starts)
        with_rows = [start for start in staying if not deletions.is_without_rows(start)]
        last = deletions.summary.document if deletions.summary else None
        summary = next_summary(last, going, with_rows, self._now)
        path = paths.summary(self.monitor, summary.number)
        is_stored = self._archive.store.create(path, sign(summary, signer).data)
        if is_stored:
            self._count(chain, going)
        return is_stored

    def _apply_newest_summary(self) -> None:
        with self._database.reading() as connection:
            known = summary_link(connection, self.monitor)
        summary = newest_summary(self._archive, self.monitor)
        require_summary(self.monitor, known, summary)
        if summary is None:
            return
        with self._database.writing() as connection:
            Intake(connection, self._archive, self._now).take([summary])
            self._forget_timelines(connection, summary.document.folded_until)
        self.counts["locked_files"] = erase(self._archive, covered_files(self._archive, summary))

    def _forget_timelines(self, connection: Connection, folded_until: datetime | None) -> None:
        """They go by event time, which may be long ago though the windows are new."""
        if not (folded_until and self._cutoffs.windows):
            return
        history = self._cutoffs.history
        days_before = min(history, folded_until) if history else None
        before = min(self._cutoffs.windows, folded_until)
        prune_trends(connection, self.monitor, before, days_before)
        if days_before:
            of_monitor = delete(spans).filter_by(monitor=self.monitor)
            connection.execute(of_monitor.where(spans.c.until < days_before))

    def _count(self, chain: ListedChain, going: list[SoundWindow]) -> None:
        for window in going:
            newest = window.manifests[-1]
            if window.status:
                self.counts["windows"] += 1
            if not chain.deletions.has_lost_rows(newest):
                self.counts["rows"] += newest.document.counts.stored


def _some_of(expiry: Expiry) -> tuple[list[SoundWindow], bool]:
    """The windows for one summary, and whether that is known to be all of them."""
    deadline = time.monotonic() + _MOST_SECONDS
    going = []
    for batch in expiry.batches():
        going += batch
        if len(going) >= _MOST_WINDOWS or (going and time.monotonic() > deadline):
            return going, False
    return going, True
