"""Whether a monitor is learning, paused or retired, and since when it has learned."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("monitors", sa.Column("stage", sa.Text))
    op.add_column("monitors", sa.Column("learning_since", sa.DateTime(timezone=True)))
