"""One monitor's cases in the database, as the reducer reads and writes them."""

from datetime import datetime
from functools import cached_property

from sqlalchemy import Connection, select, update

from driftseal.cases.case import Case
from driftseal.cases.events import Entry, News
from driftseal.cases.store import Key
from driftseal.findings.triage import case_rows, history
from driftseal.findings.triage.queue import get_case
from driftseal.infra.database import tables

_MOST_LEADS = 200


class DatabaseCases:
    """The caller holds the monitor's lock. Cases are read on first use: most windows need none."""

    def __init__(self, connection: Connection, monitor: str) -> None:
        self._connection = connection
        self._monitor = monitor

    @cached_property
    def cases(self) -> dict[Key, Case]:
        locked = case_rows.lock(self._connection, tables.cases.c.monitor == self._monitor)
        return {(case.segment, case.check): case for case in locked}

    def get(self, case_id: int) -> Case:
        for case in self.cases.values():
            if case.id == case_id:
                return case
        return get_case(self._connection, case_id)

    def leads_in_fleet(self, check: str, seen_since: datetime) -> list[Case]:
        cases = tables.cases.c
        query = select(tables.cases).where(
            cases.check_name == check,
            cases.condition.in_(("drifting", "unmeasured")),
            cases.status.in_(("new", "claimed")),
            cases.led_by.is_(None),
            cases.monitor != self._monitor,
            cases.until >= seen_since,
        )
        return case_rows.read(self._connection, query.order_by(cases.id).limit(_MOST_LEADS))

    def save(self, case: Case) -> None:
        self._remember(case_rows.save(self._connection, case))

    def record(self, case: Case, entry: Entry, news: News | None = None) -> Case:
        case = history.record(self._connection, case, entry, news)
        self._remember(case)
        return case

    def last_resolved_at(self, case: Case) -> datetime | None:
        return history.last_resolved_at(self._connection, case.id)

    def _remember(self, case: Case) -> None:
        before = self.cases.get((case.segment, case.check))
        self.cases[case.segment, case.check] = case
        if before is None or before.condition != case.condition:
            monitor = update(tables.monitors).filter_by(name=self._monitor)
            self._connection.execute(monitor, {"condition": self._worst_condition()})

    def _worst_condition(self) -> str | None:
        conditions = {case.condition for case in self.cases.values()}
        for condition in ("drifting", "unmeasured"):
            if condition in conditions:
                return condition
        return None
