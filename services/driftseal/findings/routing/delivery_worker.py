"""Takes one destination's events from the outbox to it."""

import logging
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Row

from driftseal.contracts.errors import Unavailable
from driftseal.findings.routing import outbox
from driftseal.findings.routing.destinations.destination import Destination
from driftseal.infra.database import Database

log = logging.getLogger(__name__)

_FIRST_PAUSE_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 60.0
_MAX_ERROR_LENGTH = 300


class DeliveryWorker:
    def __init__(self, name: str, destination: Destination, database: Database) -> None:
        self._name = name
        self._destination = destination
        self._database = database
        self._pause = 0.0
        self._retry_at = 0.0

    @property
    def is_backing_off(self) -> bool:
        return time.monotonic() < self._retry_at

    def run(self, may_continue: Callable[[], bool]) -> None:
        """Delivers until nothing is due, or the destination as a whole fails."""
        while may_continue():
            with self._database.reading() as connection:
                rows = outbox.due(connection, self._name, datetime.now(UTC))
            if not rows:
                return
            if not self._deliver(rows, may_continue):
                self._back_off()
                return
            self._pause = 0

    def _back_off(self) -> None:
        doubled = max(2 * self._pause, _FIRST_PAUSE_SECONDS)
        self._pause = min(doubled, _LONGEST_PAUSE_SECONDS)
        self._retry_at = time.monotonic() + self._pause

    def _deliver(self, rows: Sequence[Row[Any]], may_continue: Callable[[], bool]) -> bool:
        """False when the destination as a whole failed."""
        delivered = []
        refused = []
        error = None
        is_available = True
        try:
            outcomes = self._destination.send([row.event for row in rows])
            for row, refusal in zip(rows, outcomes, strict=True):
                if refusal:
                    refused.append(row)
                    error = refusal
                else:
                    delivered.append(row.id)
                if not may_continue():
                    break
        except Unavailable as failure:
            error = str(failure)
            is_available = False
        except Exception as failure:  # a fault in one destination must stop no other
            error = type(failure).__name__  # its text may hold a secret
            is_available = False

        if error:
            error = "".join(filter(str.isprintable, error[:_MAX_ERROR_LENGTH]))
            log.warning("delivery to %s failed, and will be tried again: %s", self._name, error)
        with self._database.writing() as connection:
            now = datetime.now(UTC)
            outbox.record_attempt(connection, self._name, now, delivered, refused, error)
        return is_available
