"""The record of what each destination has taken."""

from sqlalchemy import BigInteger, Column, ForeignKey, Integer, Table, Text

from driftseal.infra.database.tables import Instant, metadata

deliveries = Table(
    "deliveries",
    metadata,
    Column("case_id", BigInteger, ForeignKey("cases.id", ondelete="CASCADE"), primary_key=True),
    Column("uid", Text, primary_key=True),  # of the event, and of its line of history
    Column("destination", Text, primary_key=True),
    Column("delivered_at", Instant, nullable=False),
    Column("refusals", Integer, nullable=False),  # before it was taken
)
