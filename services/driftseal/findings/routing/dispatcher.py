"""The dispatch loop: route new events, and run a worker for each destination that has some.

One process does this at a time, under a short lease. Delivery is at least once, and a repeat has
the same id.
"""

import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import uuid4

from sqlalchemy import Row, update

from driftseal.cases.case import Case
from driftseal.cases.events import Change, Heartbeat
from driftseal.findings.routing import ocsf, outbox, removed
from driftseal.findings.routing.delivery_worker import DeliveryWorker
from driftseal.findings.routing.destinations.destination import Destination
from driftseal.findings.routing.destinations.topic import Topic
from driftseal.findings.routing.details import Details
from driftseal.findings.routing.rules import TOPIC, Route, Routes
from driftseal.findings.triage.history import UNROUTED
from driftseal.infra.broker import Log
from driftseal.infra.database import Database, leases
from driftseal.infra.database.tables import cases
from driftseal.infra.evidence import Archive

_IDLE_SECONDS = 0.1
_RENEW_SECONDS = 1
_TIDY_SECONDS = 60
_STORE_SECONDS = 2  # after which an event goes without its causes
_LEASE_NAME = "dispatch"
_LEASE_LENGTH = timedelta(seconds=5)


class Dispatcher:
    """The service that empties the outbox. `site_url` begins the link in each finding."""

    def __init__(
        self, log: Log, database: Database, archive: Archive, routes: Routes, site_url: str
    ) -> None:
        self._database = database
        self._archive = archive
        self._routes = routes
        self._site_url = site_url
        self._destinations: dict[str, Destination] = {TOPIC: Topic(log=log), **routes.destinations}
        self._workers = {
            name: DeliveryWorker(name, destination, database)
            for name, destination in self._destinations.items()
        }
        self._threads = ThreadPoolExecutor(len(self._workers), "delivery")
        self._running: dict[str, Future[None]] = {}
        self._holder = str(uuid4())
        self._is_leader = False
        self._renew_at = 0.0
        self._tidy_at = 0.0

    def turn(self) -> None:
        self._renew_lease_if_due()
        self._collect_finished_workers()
        has_routed = False
        if self._is_leader:
            self._tidy_if_due()
            has_routed = self._dispatch()
        if not has_routed:
            time.sleep(_IDLE_SECONDS)

    def finish(self) -> None:
        self._stop_workers()
        with self._database.writing() as connection:
            leases.give_up(connection, _LEASE_NAME, self._holder)

    def close(self) -> None:
        self._stop_workers()
        self._database.close()

    def _renew_lease_if_due(self) -> None:
        if time.monotonic() < self._renew_at:
            return
        with self._database.writing() as connection:
            now = datetime.now(UTC)
            self._is_leader = leases.take(connection, _LEASE_NAME, self._holder, now, _LEASE_LENGTH)
        self._renew_at = time.monotonic() + _RENEW_SECONDS

    def _tidy_if_due(self) -> None:
        if time.monotonic() < self._tidy_at:
            return
        with self._database.writing() as connection:
            removed.tidy(connection, list(self._destinations), datetime.now(UTC))
        self._tidy_at = time.monotonic() + _TIDY_SECONDS

    def _collect_finished_workers(self) -> None:
        for name, future in list(self._running.items()):
            if future.done():
                del self._running[name]
                future.result()  # raises what the worker raised

    def _dispatch(self) -> bool:
        """True when it routed something."""
        idle = [
            name
            for name, worker in self._workers.items()
            if name not in self._running and not worker.is_backing_off
        ]
        with self._database.reading() as connection:
            with_work = outbox.with_work(connection, [UNROUTED, *idle], datetime.now(UTC))
        for name in with_work:
            if name == UNROUTED:
                self._route()
            else:
                worker = self._workers[name]
                self._running[name] = self._threads.submit(worker.run, lambda: self._is_leader)
        return UNROUTED in with_work

    def _route(self) -> None:
        new_teams: dict[int, str | None] = {}
        with self._database.writing() as connection:
            unrouted = outbox.unrouted(connection)
            details = Details(connection, self._archive, _STORE_SECONDS)
            copies = [copy for row in unrouted for copy in self._copies(row, details, new_teams)]
            outbox.fan_out(connection, unrouted, copies)
        # A transaction for each, since intake locks cases in another order and could deadlock.
        for case_id, team in new_teams.items():
            with self._database.writing() as connection:
                connection.execute(update(cases).filter_by(id=case_id), {"team": team})

    def _copies(
        self, row: Row[Any], details: Details, new_teams: dict[int, str | None]
    ) -> Iterator[dict[str, Any]]:
        """An outbox row for each destination of the event. Notes a changed team in `new_teams`."""
        if row.case_id is None:
            beat = ocsf.render(Heartbeat.model_validate(row.event), self._site_url)
            findings = dict.fromkeys(self._destinations, beat)
        else:
            findings = self._findings(Change.model_validate(row.event), details, new_teams)
        for name, finding in findings.items():
            if self._destinations[name].takes(finding):
                yield {
                    "destination": name,
                    "case_id": row.case_id,
                    "event": finding,
                    "queued_at": row.queued_at,
                    "due_at": row.due_at,
                    "refusals": 0,
                }

    def _findings(
        self, change: Change, details: Details, new_teams: dict[int, str | None]
    ) -> dict[str, ocsf.Finding]:
        """By destination. Where the alert of its incident's lead does not go, it alerts itself."""
        case = change.case
        route = self._route_of(case)
        if route.team != new_teams.get(case.id, case.team):
            new_teams[case.id] = route.team
        change.case = case.but(team=route.team)
        finding = ocsf.render(change, self._site_url, details)
        if change.lead is None or not case.in_queue:
            return dict.fromkeys(route.destinations, finding)
        told = self._route_of(change.lead).destinations
        alert = finding | {"is_alert": True}
        return {name: finding if name in told else alert for name in route.destinations}

    def _route_of(self, case: Case) -> Route:
        return self._routes.route(case.monitor, case.labels, case.check, case.severity)

    def _stop_workers(self) -> None:
        self._is_leader = False
        self._threads.shutdown()
