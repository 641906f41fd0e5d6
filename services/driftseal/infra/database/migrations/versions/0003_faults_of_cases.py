"""What each case remembers of its faults. An open case's features become its first."""

from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0003"
down_revision = "0002"

Json = sa.JSON().with_variant(JSONB(), "postgresql")

cases = sa.table(
    "cases",
    sa.column("id"),
    sa.column("condition"),
    sa.column("effect"),
    sa.column("led_by"),
    sa.column("since", sa.DateTime(timezone=True)),
    sa.column("until", sa.DateTime(timezone=True)),
    sa.column("features", Json),
    sa.column("faults", Json),
)


def upgrade() -> None:
    op.add_column("cases", sa.Column("faults", Json, nullable=False, server_default="[]"))
    op.create_index("ix_cases_led_by", "cases", ["led_by"])
    connection = op.get_bind()
    for case in connection.execute(sa.select(cases).filter_by(condition="drifting")).all():
        fault = {
            "kind": "values",
            "state": "reported",
            "effect": case.effect or 0.0,
            "since": _in_utc(case.since),
            "until": _in_utc(case.until),
            "led_by": case.led_by,
        }
        faults = [fault | {"feature": feature} for feature in case.features]
        connection.execute(sa.update(cases).filter_by(id=case.id), {"faults": faults})


def _in_utc(moment: datetime) -> str:
    """SQLite keeps no zone."""
    return moment.replace(tzinfo=moment.tzinfo or UTC).isoformat()
