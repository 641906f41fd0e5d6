"""Makes the trends of windows that an earlier release stored, the newest first."""

import logging
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from sqlalchemy import Connection, func, select

from driftseal.contracts.errors import BadEvidence, NotFound, Unavailable
from driftseal.findings.trends.reading import IN_WINDOW_TIERS, first_start
from driftseal.findings.trends.recording import record_trends
from driftseal.infra.database import Database
from driftseal.infra.database.sealed import read_sealed
from driftseal.infra.database.tables import monitors, verdicts
from driftseal.infra.database.trend_tables import trends
from driftseal.infra.evidence import Archive
from driftseal.infra.evidence.documents import Verdict

log = logging.getLogger(__name__)

_WINDOWS_AT_ONCE = 12
_RETRY_SECONDS = 60


class CatchUp:
    """Goes through the monitors once, a little at a time, so that new results do not wait."""

    def __init__(self, archive: Archive, database: Database) -> None:
        self._archive = archive
        self._database = database
        self._work = self._all_monitors()
        self._not_before = 0.0

    def step(self, seconds: float) -> None:
        started = time.monotonic()
        if started < self._not_before:
            return
        try:
            for _ in self._work:
                if time.monotonic() - started >= seconds:
                    return
        except Unavailable as error:
            log.warning("cannot summarise earlier windows for now: %s", error)
            self._work = self._all_monitors()
            self._not_before = started + _RETRY_SECONDS

    def _all_monitors(self) -> Iterator[None]:
        with self._database.reading() as connection:
            names = connection.scalars(select(monitors.c.name)).all()
        for name in names:
            sequences = self._without_trends(name)
            for first in range(0, len(sequences), _WINDOWS_AT_ONCE):
                self._record(name, sequences[first : first + _WINDOWS_AT_ONCE])
                yield
            yield

    def _without_trends(self, monitor: str) -> list[int]:
        """The newest revision of each window from before the trends began."""
        query = select(func.max(verdicts.c.sequence)).filter_by(monitor=monitor)
        query = query.group_by(verdicts.c.window_start).order_by(verdicts.c.window_start.desc())
        with self._database.reading() as connection:
            oldest = _summarised_since(connection, monitor)
            if oldest:
                query = query.where(verdicts.c.window_start < oldest)
            return list(connection.scalars(query))

    def _record(self, monitor: str, sequences: list[int]) -> None:
        found = []
        with self._database.reading() as connection:
            for sequence in sequences:
                with suppress(BadEvidence, NotFound):  # `driftseal verify` reports it
                    signed = read_sealed(connection, self._archive, Verdict, monitor, sequence)
                    found.append(signed.document)
        lock = select(monitors.c.last_until).filter_by(name=monitor).with_for_update()
        with self._database.writing() as connection:
            record_trends(connection, found, {monitor: connection.scalar(lock)})


def _summarised_since(connection: Connection, monitor: str) -> datetime | None:
    """The oldest trend's start, but late rows may have given a trend to a window before that."""
    oldest = first_start(connection, monitor)
    its_verdict = verdicts.c.monitor == trends.c.monitor, verdicts.c.sequence == trends.c.sequence
    starts = select(trends.c.since).where(
        trends.c.monitor == monitor, IN_WINDOW_TIERS, *its_verdict
    )
    is_amended = verdicts.c.revision > 0
    if oldest and connection.scalar(starts.where(trends.c.since == oldest, is_amended).limit(1)):
        oldest = connection.scalar(starts.where(~is_amended).order_by(trends.c.since).limit(1))
    return oldest
