"""Each monitor's totals."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, func, select, true

from driftseal.infra.database.tables import accounts, monitors, refusals, verdicts, windows

Row = dict[str, Any]
_TOTALS = ("received", "stored", "duplicate", "too_late", "lost", "open", "timed_out")


def list_monitors(connection: Connection, names: Sequence[str] | None = None) -> list[Row]:
    """Each monitor's accounts and windows. The empty name holds records that name no monitor."""

    def wanted(column: ColumnElement[str]) -> ColumnElement[bool]:
        return true() if names is None else column.in_(names)

    found: defaultdict[str, Row] = defaultdict(_unseen_monitor)
    for name, version in connection.execute(
        select(monitors.c.name, monitors.c.policy_version).where(wanted(monitors.c.name))
    ):
        found[name]["policy_version"] = version
    for account in connection.execute(
        select(accounts).where(wanted(accounts.c.monitor))
    ).mappings():
        row = found[account["monitor"]]
        row |= {key: row[key] + account[key] for key in _TOTALS}
        row["lagging"] |= account["lagging"]
        row["rejected"].update(account["rejected"])
        row["last_rejected_offsets"] |= account["last_rejected_offsets"]

    newest = select(windows.c.monitor, func.max(windows.c.sequence).label("sequence"))
    current = (
        newest.where(wanted(windows.c.monitor))
        .group_by(windows.c.monitor, windows.c.window_start)
        .subquery()
    )
    its_verdict = (verdicts.c.monitor == windows.c.monitor) & (
        verdicts.c.sequence == windows.c.sequence
    )
    groups = windows.c.monitor, windows.c.completeness, verdicts.c.finding_status
    query = (
        select(*groups, func.count())
        .join(
            current,
            (current.c.monitor == windows.c.monitor) & (current.c.sequence == windows.c.sequence),
        )
        .outerjoin(verdicts, its_verdict & wanted(verdicts.c.monitor))
        .where(wanted(windows.c.monitor))
        .group_by(*groups)
    )
    for name, completeness, status, count in connection.execute(query):
        found[name]["windows"] += count
        found[name]["completeness"][completeness] += count
        found[name]["verdicts"][status or "PENDING"] += count
    refused = (
        select(refusals.c.monitor, func.count())
        .where(wanted(refusals.c.monitor))
        .group_by(refusals.c.monitor)
    )
    for name, count in connection.execute(refused):
        found[name]["bad_signatures"] = count
    return [{"monitor": name} | found[name] for name in sorted(found)]


def lagging_producers(connection: Connection, names: Sequence[str]) -> dict[str, dict[str, int]]:
    """For those of these monitors that have any, the seconds that each such producer runs behind."""
    query = select(accounts.c.monitor, accounts.c.lagging).where(accounts.c.monitor.in_(names))
    return {name: lagging for name, lagging in connection.execute(query) if lagging}


def _unseen_monitor() -> Row:
    tallies: Row = {key: Counter() for key in ("rejected", "completeness", "verdicts")}
    zeros = dict.fromkeys([*_TOTALS, "windows", "bad_signatures"], 0)
    return {"policy_version": None, "last_rejected_offsets": {}, "lagging": {}} | zeros | tallies
