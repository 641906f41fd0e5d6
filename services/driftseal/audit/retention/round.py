"""One round of retention over the monitors."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime

from driftseal.audit.database_crosscheck import monitors_in_database
from driftseal.audit.report import AuditReport
from driftseal.audit.retention.folding import Folding
from driftseal.audit.retention.history import OldHistory, monitors_with_old_lines, needed_cases
from driftseal.audit.retention.settings import RetentionSettings
from driftseal.audit.sources import chosen_monitors
from driftseal.contracts.settings import Settings
from driftseal.findings.intake.monitor import lock_monitors
from driftseal.infra.database import Database
from driftseal.infra.database.rounds import LastRound, last_round, release_history
from driftseal.infra.evidence import Archive, Signer

COUNTS = ("rows", "windows", "kept_for_cases", "locked_files", "cases", "history_lines")


class Round:
    """Either counts what would be deleted, or deletes it."""

    def __init__(
        self, archive: Archive, database: Database, settings: RetentionSettings, now: datetime
    ) -> None:
        self._archive = archive
        self._database = database
        self._cutoffs = settings.cutoffs(now)
        self._now = now
        self.report = AuditReport()
        self.by_monitor: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.undelivered_events = 0

    @property
    def counts(self) -> dict[str, int]:
        totals = {name: sum(own[name] for own in self.by_monitor.values()) for name in COUNTS}
        return totals | {"undelivered_events": self.undelivered_events}

    def count(self, monitor: str | None = None) -> None:
        """Changes nothing. Raises `BadInput` if there is no such monitor."""
        for folding in self._foldings(monitor):
            with self.report.catching(folding.monitor):
                folding.count(self.report)
        if self._cutoffs.history:
            for _ in self._forget_history(self._cutoffs.history, monitor, dry_run=True):
                pass

    def steps(self, signer: Signer | None) -> Iterator[None]:
        """Deletes, and pauses after each short piece of work. Only evidence needs a signer."""
        if signer:
            for folding in self._foldings(None):
                with self.report.catching(folding.monitor):
                    yield from folding.steps(signer, self.report)
        # Last, or a case that goes would let go of windows that `count` has shown as kept.
        if self._cutoffs.history:
            with self._database.writing() as connection:
                release_history(connection, self._cutoffs.history)
            yield from self._forget_history(self._cutoffs.history, None, dry_run=False)

    def _foldings(self, monitor: str | None) -> Iterator[Folding]:
        with self._database.reading() as connection:
            names = chosen_monitors(monitors_in_database(connection), monitor)
        if self._cutoffs.rows is None:
            return
        for name in names:
            folding = Folding(self._archive, self._database, name, self._cutoffs, self._now)
            yield folding
            self.by_monitor[name].update(folding.counts)

    def _forget_history(self, before: datetime, only: str | None, dry_run: bool) -> Iterator[None]:
        transaction = self._database.reading if dry_run else self._database.writing
        with transaction() as connection:
            names = monitors_with_old_lines(connection, before)
            needed = needed_cases(connection)
            if not only:
                self.undelivered_events = OldHistory(connection, before, dry_run).forget_events()
        for name in sorted(names & {only} if only else names):
            with transaction() as connection:
                if not dry_run:
                    lock_monitors(connection, self._archive, self._now, [name])
                counts = OldHistory(connection, before, dry_run).forget_cases(name, needed)
            self.by_monitor[name].update(counts)
            yield


def plan_round(
    settings: Settings, periods: RetentionSettings, monitor: str | None
) -> tuple[Round, LastRound | None]:
    """What a round would delete now, and the last one that ran."""
    with closing(Database.open(settings)) as database:
        planned = Round(Archive.open(settings), database, periods, datetime.now(UTC))
        planned.count(monitor)
        with database.reading() as connection:
            return planned, last_round(connection)
