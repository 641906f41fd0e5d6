"""Signed bytes stay in the store, a verdict's row takes its results, and retention gets tables."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0006"
down_revision = "0005"

Json = sa.JSON().with_variant(JSONB(), "postgresql")
Instant = sa.DateTime(timezone=True)

_PACKED = {
    "postgresql": """jsonb_agg(jsonb_build_array(
        segment, check_name, effect, features, control_status, finding_status, reason
    ))""",
    "sqlite": """json_group_array(json_array(
        segment, check_name, effect, json(features), control_status, finding_status, reason
    ))""",
}


def upgrade() -> None:
    _pack_results()
    op.drop_index("ix_windows_due_at")
    for name in ("windows", "verdicts"):
        with op.batch_alter_table(name) as table:
            table.alter_column("signed", existing_type=sa.LargeBinary, nullable=True)
            if name == "verdicts":
                table.drop_column("manifest")
    is_due = sa.text("due_at IS NOT NULL")
    op.create_index(
        "ix_windows_due_at", "windows", ["due_at"], postgresql_where=is_due, sqlite_where=is_due
    )
    _create_tables()
    _let_old_history_go()


def _pack_results() -> None:
    op.add_column("verdicts", sa.Column("results", Json, nullable=False, server_default="[]"))
    packed = _PACKED[op.get_bind().dialect.name]
    op.execute(
        f"UPDATE verdicts SET results = (SELECT coalesce({packed}, '[]') FROM results AS own "
        "WHERE own.monitor = verdicts.monitor AND own.sequence = verdicts.sequence)"
    )
    op.drop_table("results")


def _create_tables() -> None:
    op.create_table(
        "summaries",
        sa.Column("monitor", sa.Text, primary_key=True),
        sa.Column("number", sa.BigInteger, nullable=False),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("folded", Json, nullable=False),
        sa.Column("totals", Json, nullable=False),
    )
    op.create_table(
        "retention",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("history_before", Instant),
        sa.Column("last_round", Json),
    )


def _let_old_history_go() -> None:
    """A line may be deleted once it is older than what retention keeps, and never changed."""
    is_kept = "NOT EXISTS (SELECT 1 FROM retention WHERE OLD.at < history_before)"
    complaint = "'the history of a case is append-only'"
    if op.get_bind().dialect.name == "sqlite":
        op.execute("DROP TRIGGER no_delete")
        op.execute(
            f"CREATE TRIGGER no_delete BEFORE DELETE ON history WHEN {is_kept} "
            f"BEGIN SELECT RAISE(ABORT, {complaint}); END"
        )
        return
    op.execute("DROP TRIGGER append_only ON history")
    op.execute(
        "CREATE TRIGGER append_only BEFORE UPDATE OR TRUNCATE ON history EXECUTE FUNCTION refuse()"
    )
    op.execute(
        "CREATE OR REPLACE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
        f"IF TG_OP <> 'DELETE' THEN RAISE {complaint}; END IF; "
        f"IF {is_kept} THEN RAISE {complaint}; END IF; "
        "RETURN OLD; END $$"
    )
    op.execute(
        "CREATE TRIGGER only_old_lines BEFORE DELETE ON history "
        "FOR EACH ROW EXECUTE FUNCTION refuse()"
    )
