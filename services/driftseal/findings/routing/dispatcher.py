"""The loop: route new events, and keep a courier running for each destination that has some.

One process does this at a time, under a short lease. Delivery is at least once, and a repeat has the same id.
"""

import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import uuid4

from sqlalchemy import Row, update

from driftseal.cases.events import Change, Heartbeat
from driftseal.findings.routing import ocsf, outbox, removed
from driftseal.findings.routing.delivery_worker import DeliveryWorker
from driftseal.findings.routing.destinations.destination import Destination
from driftseal.findings.routing.destinations.topic import Topic
from driftseal.findings.routing.rules import TOPIC, Routes
from driftseal.findings.triage.history import UNROUTED
from driftseal.infra.broker import Log
from driftseal.infra.database import Database, leases
from driftseal.infra.database.tables import cases

_IDLE_SECONDS = 0.1
_RENEW_SECONDS, _TIDY_SECONDS = 1, 60
_LEASE = timedelta(seconds=5)


class Dispatcher:
    def __init__(self, log: Log, database: Database, routes: Routes, site_url: str) -> None:
        self._database, self._routes, self._site_url = database, routes, site_url
        self._destinations: dict[str, Destination] = {TOPIC: Topic(log=log), **routes.destinations}
        self._couriers = {
            name: DeliveryWorker(name, each, database) for name, each in self._destinations.items()
        }
        self._threads = ThreadPoolExecutor(len(self._couriers), "courier")
        self._trips: dict[str, Future[None]] = {}
        self._holder, self._leading, self._renew_at = str(uuid4()), False, 0.0
        self._tidy_at = 0.0

    def turn(self) -> None:
        if time.monotonic() >= self._renew_at:
            with self._database.writing() as connection:
                self._leading = leases.take(
                    connection, "dispatch", self._holder, datetime.now(UTC), _LEASE
                )
            self._renew_at = time.monotonic() + _RENEW_SECONDS
        if self._leading and time.monotonic() >= self._tidy_at:
            with self._database.writing() as connection:
                removed.tidy(connection, list(self._destinations), datetime.now(UTC))
            self._tidy_at = time.monotonic() + _TIDY_SECONDS
        for name in [name for name, trip in self._trips.items() if trip.done()]:
            self._trips.pop(name).result()
        if not (self._leading and self._dispatch()):
            time.sleep(_IDLE_SECONDS)

    def _dispatch(self) -> bool:
        """True when it routed something."""
        free = [
            n
            for n, c in self._couriers.items()
            if n not in self._trips and c.resting_until <= time.monotonic()
        ]
        with self._database.reading() as connection:
            busy = outbox.with_work(connection, [UNROUTED, *free], datetime.now(UTC))
        for name in busy:
            if name == UNROUTED:
                self._route()
            else:
                self._trips[name] = self._threads.submit(
                    self._couriers[name].run, lambda: self._leading
                )
        return UNROUTED in busy

    def _route(self) -> None:
        teams: dict[int, str | None] = {}
        with self._database.writing() as connection:
            taken = outbox.unrouted(connection)
            outbox.fan_out(
                connection, taken, [copy for row in taken for copy in self._copies(row, teams)]
            )
        for (
            case_id,
            team,
        ) in teams.items():  # one at a time, since intake locks cases in another order
            with self._database.writing() as connection:
                connection.execute(update(cases).filter_by(id=case_id), {"team": team})

    def _copies(self, row: Row[Any], teams: dict[int, str | None]) -> Iterator[dict[str, Any]]:
        """One for each destination of the event. Notes in `teams` a case whose team changes."""
        event: Change | Heartbeat
        if row.case_id is None:
            event, names = Heartbeat.model_validate(row.event), list(self._destinations)
        else:
            event = Change.model_validate(row.event)
            case = event.case
            route = self._routes.route(case.monitor, case.labels, case.check, case.severity)
            if route.team != teams.get(case.id, case.team):
                teams[case.id] = route.team
            event.case, names = case.but(team=route.team), route.destinations
        finding = ocsf.render(event, self._site_url)
        copy = {
            "case_id": row.case_id,
            "event": finding,
            "queued_at": row.queued_at,
            "due_at": row.due_at,
            "refusals": 0,
        }
        return (copy | {"destination": n} for n in names if self._destinations[n].takes(finding))

    def finish(self) -> None:
        self._stop_couriers()
        with self._database.writing() as connection:
            leases.give_up(connection, "dispatch", self._holder)

    def close(self) -> None:
        self._stop_couriers()
        self._database.close()

    def _stop_couriers(self) -> None:
        self._leading = False
        self._threads.shutdown()
