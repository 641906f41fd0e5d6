"""Which destination took each event of a case, and when."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    of_case = sa.ForeignKey("cases.id", ondelete="CASCADE")
    op.create_table(
        "deliveries",
        sa.Column("case_id", sa.BigInteger, of_case, primary_key=True),
        sa.Column("uid", sa.Text, primary_key=True),
        sa.Column("destination", sa.Text, primary_key=True),
        sa.Column("delivered_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("refusals", sa.Integer, nullable=False),
    )
