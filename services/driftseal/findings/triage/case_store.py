"""One monitor's cases in the database, as the reducer reads and writes them."""

from datetime import datetime
from functools import cached_property

from sqlalchemy import Connection, update

from driftseal.cases.case import Case
from driftseal.cases.events import Entry
from driftseal.cases.reducer import Key
from driftseal.findings.triage import case_rows, history
from driftseal.infra.database import tables


class DatabaseCases:
    """The caller holds the monitor's lock. Cases are read on first use: most windows need none."""

    def __init__(self, connection: Connection, monitor: str) -> None:
        self._connection = connection
        self._monitor = monitor

    @cached_property
    def cases(self) -> dict[Key, Case]:
        locked = case_rows.lock(self._connection, tables.cases.c.monitor == self._monitor)
        return {(case.segment, case.check): case for case in locked}

    def save(self, case: Case) -> None:
        self._remember(case_rows.save(self._connection, case))

    def record(self, case: Case, entry: Entry, also_in: list[str]) -> None:
        self._remember(history.record(self._connection, case, entry, also_in))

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
