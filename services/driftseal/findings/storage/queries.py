"""What people ask of the database."""

from collections import Counter, defaultdict
from typing import Any

from sqlalchemy import Connection, func, select

from driftseal.findings.storage.tables import accounts, cases, monitors, refusals, verdicts, windows

Row = dict[str, Any]
_TOTALS = ("received", "stored", "duplicate", "too_late", "lost", "open")


def list_cases(connection: Connection, monitor: str | None = None, *, include_recovered: bool = False) -> list[Row]:
    query = select(cases).order_by(cases.c.condition, cases.c.until.desc(), cases.c.id)
    if monitor:
        query = query.where(cases.c.monitor == monitor)
    if not include_recovered:
        query = query.where(cases.c.condition != "recovered")
    return [
        {"check" if key == "check_name" else key: value for key, value in row.items()}
        for row in connection.execute(query).mappings()
    ]


def list_monitors(connection: Connection) -> list[Row]:
    """Each monitor's accounts and windows. The empty name holds records that name no monitor."""
    found: defaultdict[str, Row] = defaultdict(_unseen_monitor)
    for name, version in connection.execute(select(monitors.c.name, monitors.c.policy_version)):
        found[name]["policy_version"] = version
    for account in connection.execute(select(accounts)).mappings():
        row = found[account["monitor"]]
        row |= {key: row[key] + account[key] for key in _TOTALS}
        row["rejected"].update(account["rejected"])
        row["last_rejected_offsets"] |= account["last_rejected_offsets"]

    newest = select(windows.c.monitor, func.max(windows.c.sequence).label("sequence"))
    current = newest.group_by(windows.c.monitor, windows.c.window_start).subquery()
    groups = windows.c.monitor, windows.c.completeness, verdicts.c.finding_status
    query = (
        select(*groups, func.count())
        .join(current, (current.c.monitor == windows.c.monitor) & (current.c.sequence == windows.c.sequence))
        .outerjoin(verdicts, (verdicts.c.monitor == windows.c.monitor) & (verdicts.c.sequence == windows.c.sequence))
        .group_by(*groups)
    )
    for name, completeness, status, count in connection.execute(query):
        found[name]["windows"] += count
        found[name]["completeness"][completeness] += count
        found[name]["verdicts"][status or "PENDING"] += count
    for name, count in connection.execute(select(refusals.c.monitor, func.count()).group_by(refusals.c.monitor)):
        found[name]["bad_signatures"] = count
    return [{"monitor": name} | found[name] for name in sorted(found)]


def _unseen_monitor() -> Row:
    tallies: Row = {key: Counter() for key in ("rejected", "completeness", "verdicts")}
    zeros = dict.fromkeys([*_TOTALS, "windows", "bad_signatures"], 0)
    return {"policy_version": None, "last_rejected_offsets": {}} | zeros | tallies
