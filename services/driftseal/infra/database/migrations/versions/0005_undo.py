"""Which press of a button made each line of history, and what Undo puts back."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("history", sa.Column("press", sa.Text))
    op.add_column("history", sa.Column("earlier", sa.JSON().with_variant(JSONB(), "postgresql")))
    op.create_index("ix_history_press", "history", ["press"])
