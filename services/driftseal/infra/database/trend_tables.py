"""The tables behind a monitor's page. They are made from verified verdicts, and are not signed."""

from sqlalchemy import BigInteger, Column, Integer, LargeBinary, SmallInteger, Table, Text

from driftseal.infra.database.tables import Instant, Json, metadata

# What the packed numbers of a trend stand for. A policy needs only a few.
legends = Table(
    "legends",
    metadata,
    Column("monitor", Text, primary_key=True),
    Column("id", BigInteger, primary_key=True, autoincrement=False),  # from its content
    Column("content", LargeBinary, nullable=False),
)

# One segment of one window, or of the windows of an hour or a day.
trends = Table(
    "trends",
    metadata,
    Column("monitor", Text, primary_key=True),
    Column("tier", SmallInteger, primary_key=True),
    Column("since", Instant, primary_key=True),
    Column("segment", Text, primary_key=True),
    Column("legend", BigInteger, primary_key=True),
    Column("until", Instant, nullable=False),
    Column("sequence", BigInteger),  # null in a fold of several windows
    Column("stored", BigInteger, nullable=False),
    Column("missed", BigInteger, nullable=False),
    Column("windows", Integer, nullable=False),
    Column("gaps", Integer, nullable=False),
    Column("revisions", Json, nullable=False),
    Column("states", LargeBinary, nullable=False),
    Column("counts", LargeBinary, nullable=False),
)
