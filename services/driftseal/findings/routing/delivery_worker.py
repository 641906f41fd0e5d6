"""Takes one destination's events from the outbox to it."""

import logging
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Row

from driftseal.contracts.errors import Unavailable
from driftseal.findings.routing import outbox
from driftseal.findings.routing.destinations.destination import Destination
from driftseal.infra.database import Database

log = logging.getLogger(__name__)

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.5, 60.0
_ERROR_LENGTH = 300


class DeliveryWorker:
    def __init__(self, name: str, destination: Destination, database: Database) -> None:
        self._name, self._destination, self._database = name, destination, database
        self._pause = 0.0
        self.resting_until = 0.0

    def run(self, go_on: Callable[[], bool]) -> None:
        """Until nothing is due, or the destination takes nothing."""
        while go_on():
            with self._database.reading() as connection:
                rows = list(outbox.due(connection, self._name, datetime.now(UTC)))
            if not rows:
                return
            if not self._deliver(rows, go_on):
                self._pause = min(
                    max(2 * self._pause, _FIRST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS
                )
                self.resting_until = time.monotonic() + self._pause
                return
            self._pause = 0

    def _deliver(self, rows: list[Row[Any]], go_on: Callable[[], bool]) -> bool:
        """False when the destination as a whole failed."""
        delivered, refused, error, answered = [], [], None, True
        try:
            for row, refusal in zip(
                rows, self._destination.send([row.event for row in rows]), strict=True
            ):
                if refusal:
                    refused.append(row)
                    error = refusal
                else:
                    delivered.append(row.id)
                if not go_on():
                    break
        except (
            Exception
        ) as failure:  # whatever one destination does, it is shown and the others go on
            error, answered = (
                str(failure) if isinstance(failure, Unavailable) else type(failure).__name__,
                False,
            )
        if error:
            error = "".join(filter(str.isprintable, error[:_ERROR_LENGTH]))
            log.warning("delivery to %s failed, and will be tried again: %s", self._name, error)
        with self._database.writing() as connection:
            outbox.settle(connection, self._name, datetime.now(UTC), delivered, refused, error)
        return answered
