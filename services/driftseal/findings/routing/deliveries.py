"""Where each event of a case went."""

from collections.abc import Sequence
from datetime import datetime

from pydantic import BaseModel
from sqlalchemy import Connection, func, literal, select

from driftseal.findings.triage.history import UNROUTED
from driftseal.infra.database.connection import insert
from driftseal.infra.database.delivery_tables import deliveries
from driftseal.infra.database.tables import Instant, cases, outbox

_UID = outbox.c.event["metadata"]["uid"].as_string()


class Delivery(BaseModel):
    uid: str  # of the event
    destination: str
    delivered_at: datetime | None = None  # None while it waits
    refusals: int


def record_deliveries(connection: Connection, outbox_ids: Sequence[int], now: datetime) -> None:
    """Before those rows leave the outbox. Of an event that was sent twice, the first time stays."""
    taken = (
        select(cases.c.id, _UID, outbox.c.destination, literal(now, Instant), outbox.c.refusals)
        .join_from(outbox, cases, cases.c.id == outbox.c.case_id)
        .where(outbox.c.id.in_(outbox_ids))
    )
    adding = insert(connection, deliveries).from_select(deliveries.c.keys(), taken)
    connection.execute(adding.on_conflict_do_nothing())


def deliveries_of(connection: Connection, case_id: int) -> list[Delivery]:
    """Those that were taken, oldest first, and then those that wait."""
    taken = select(deliveries).filter_by(case_id=case_id).order_by(deliveries.c.delivered_at)
    uid = func.coalesce(_UID, outbox.c.event["uid"].as_string())  # where it is, until it is routed
    destination = func.coalesce(func.nullif(outbox.c.destination, UNROUTED), "(routing)")
    waiting = (
        select(uid.label("uid"), destination.label("destination"), outbox.c.refusals)
        .where(outbox.c.case_id == case_id)
        .order_by(outbox.c.id)
    )
    rows = [*connection.execute(taken).mappings(), *connection.execute(waiting).mappings()]
    return [Delivery.model_validate(dict(row)) for row in rows]
