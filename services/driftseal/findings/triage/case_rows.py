"""Cases as rows of the database."""

from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, select, update

from driftseal.cases.case import Case
from driftseal.infra.database.restores import next_embedded_case_id
from driftseal.infra.database.tables import cases

_SEARCHED_FEATURES = 20


def read(connection: Connection, query: Select[Any]) -> list[Case]:
    return [Case.model_validate(dict(row)) for row in connection.execute(query).mappings()]


def lock(connection: Connection, *which: ColumnElement[bool]) -> list[Case]:
    """The cases that meet these conditions, locked until the transaction ends."""
    query = select(cases).where(*which).order_by(cases.c.id)
    return read(connection, query.with_for_update(key_share=True))


def save(connection: Connection, case: Case) -> Case:
    """A case whose id is 0 is new, and comes back with its id."""
    searched = [case.monitor, case.segment, case.summary, *case.features[:_SEARCHED_FEATURES]]
    row = case.model_dump(exclude={"id", "check", "faults"})
    row["faults"] = [fault.model_dump(mode="json") for fault in case.faults]
    row["check_name"] = case.check
    row["priority"] = case.priority
    row["words"] = " ".join(searched).lower()
    if not case.id:
        adding = cases.insert().returning(cases.c.id)
        if connection.dialect.name == "sqlite":
            adding = adding.values(id=next_embedded_case_id())
        return case.but(id=connection.scalar(adding, row))
    connection.execute(update(cases).where(cases.c.id == case.id), row)
    return case
