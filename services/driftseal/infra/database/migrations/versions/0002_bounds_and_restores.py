"""Bounds on a window's loss, lagging producers, removed destinations, and what shows a restore."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0002"
down_revision = "0001"

Json = sa.JSON().with_variant(JSONB(), "postgresql")


def upgrade() -> None:
    _lock_for_the_whole_upgrade()
    op.add_column(
        "windows", sa.Column("lost_at_least", sa.BigInteger, nullable=False, server_default="0")
    )
    op.add_column("windows", sa.Column("lost_at_most", sa.BigInteger))
    op.execute("UPDATE windows SET lost_at_most = 0 WHERE completeness = 'PROVEN'")
    op.add_column(
        "accounts", sa.Column("timed_out", sa.BigInteger, nullable=False, server_default="0")
    )
    op.add_column("accounts", sa.Column("lagging", Json, nullable=False, server_default="{}"))
    op.add_column(
        "destinations",
        sa.Column("is_removed", sa.Boolean, nullable=False, server_default=sa.false()),
    )
    op.execute(
        "UPDATE destinations SET is_removed = true WHERE error LIKE 'it is not in the routes file%'"
    )
    op.create_table(
        "positions",
        sa.Column("topic", sa.Text, primary_key=True),
        sa.Column("partition", sa.Integer, primary_key=True),
        sa.Column("next_offset", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "restores",
        sa.Column("first_case_id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("noticed_at", sa.DateTime(timezone=True), nullable=False),
    )


def _lock_for_the_whole_upgrade() -> None:
    """In intake's order. Or a service of 0.1.0 could deadlock each attempt, after its long work."""
    if op.get_bind().dialect.name == "postgresql":
        op.execute(
            "LOCK accounts, monitors, windows, verdicts, results, cases, history, destinations"
        )
