"""What `verify` and `replay` cover: a bundle, the store alone, or the store and the database."""

from collections.abc import Collection, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from driftseal.audit.bundle import open_bundle
from driftseal.audit.chain_span import ChainSpan
from driftseal.audit.database_crosscheck import crosschecked_span, monitors_in_database
from driftseal.audit.report import AuditReport
from driftseal.contracts.errors import BadInput
from driftseal.contracts.settings import Settings
from driftseal.infra.database import Database
from driftseal.infra.evidence import Archive, Trust

Chains = Iterator[tuple[Archive, ChainSpan]]


@dataclass(frozen=True)
class AuditSource:
    bundle: Path | None = None
    monitor: str | None = None  # None for all
    trust: Path | None = None  # in place of the installation's trust file
    store_only: bool = False

    def chains(self, settings: Settings, report: AuditReport) -> Chains:
        """One for each monitor. Raises `BadInput` if the chosen monitor has no evidence."""
        if self.trust:
            settings = settings.model_copy(update={"trust": self.trust})
        if self.bundle:
            return self._in_bundle(self.bundle, Trust.load(settings), report)
        if self.store_only:
            return self._in_store(Archive.open(settings))
        return self._in_store_and_database(settings)

    def _in_bundle(self, bundle: Path, trust: Trust, report: AuditReport) -> Chains:
        with report.catching(None):
            archive, span = open_bundle(bundle, trust, report)
            for _ in chosen_monitors([span.monitor], self.monitor):
                yield archive, span

    def _in_store(self, archive: Archive) -> Chains:
        archive.partition_count()  # fails on a mistyped store, which would pass as an empty one
        for name in chosen_monitors(archive.monitors(), self.monitor):
            yield archive, ChainSpan(name)

    def _in_store_and_database(self, settings: Settings) -> Chains:
        archive = Archive.open(settings)
        with closing(Database.open(settings)) as database:
            with database.reading() as connection:
                names = monitors_in_database(connection).union(archive.monitors())
            for name in chosen_monitors(names, self.monitor):
                # Services write to the store first. Read after the database, it holds no less.
                with database.reading() as connection:
                    span = crosschecked_span(connection, name)
                yield archive, span


def chosen_monitors(names: Collection[str], monitor: str | None) -> list[str]:
    """All of the names, or only `monitor`. Raises `BadInput` if that is not among them."""
    if monitor is None:
        return sorted(names)
    if monitor not in names:
        raise BadInput(f"there is no evidence for a monitor {monitor!r}")
    return [monitor]
