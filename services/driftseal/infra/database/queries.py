"""Each monitor's totals."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Executable, and_, func, select, true

from driftseal.infra.database.tables import (
    accounts,
    monitors,
    refusals,
    summaries,
    verdicts,
    windows,
)

Row = dict[str, Any]
NOT_RETIRED = monitors.c.stage.is_distinct_from("retired")
_TOTALS = ("received", "stored", "duplicate", "too_late", "lost", "open", "timed_out")


def list_monitors(connection: Connection, names: Sequence[str] | None = None) -> list[Row]:
    """The totals of these monitors, or of all. The empty name holds records that name none."""
    found: defaultdict[str, Row] = defaultdict(_empty_totals)

    versions = select(monitors.c.name, monitors.c.policy_version, monitors.c.stage)
    for name, version, stage in connection.execute(versions.where(_among(monitors.c.name, names))):
        found[name]["policy_version"] = version
        found[name]["stage"] = stage

    their_accounts = select(accounts).where(_among(accounts.c.monitor, names))
    for account in connection.execute(their_accounts).mappings():
        totals = found[account["monitor"]]
        for key in _TOTALS:
            totals[key] += account[key]
        totals["lagging"] |= account["lagging"]
        totals["rejected"].update(account["rejected"])
        totals["last_rejected_offsets"] |= account["last_rejected_offsets"]

    for name, completeness, status, count in connection.execute(_window_counts(names)):
        found[name]["windows"] += count
        found[name]["completeness"][completeness] += count
        found[name]["verdicts"][status or "PENDING"] += count

    folded = select(summaries.c.monitor, summaries.c.totals)
    for name, totals in connection.execute(folded.where(_among(summaries.c.monitor, names))):
        found[name]["windows"] += totals["windows"]
        found[name]["completeness"].update(totals["completeness"])
        found[name]["verdicts"].update(totals["verdicts"])

    refused = select(refusals.c.monitor, func.count()).where(_among(refusals.c.monitor, names))
    for name, count in connection.execute(refused.group_by(refusals.c.monitor)):
        found[name]["bad_signatures"] = count
    return [{"monitor": name} | found[name] for name in sorted(found)]


def lagging_producers(connection: Connection, names: Sequence[str]) -> dict[str, dict[str, int]]:
    """By monitor and then by producer, the seconds that each lagging producer runs behind."""
    query = select(accounts.c.monitor, accounts.c.lagging).where(accounts.c.monitor.in_(names))
    return {name: lagging for name, lagging in connection.execute(query) if lagging}


def _among(column: ColumnElement[str], names: Sequence[str] | None) -> ColumnElement[bool]:
    return true() if names is None else column.in_(names)


def _window_counts(names: Sequence[str] | None) -> Executable:
    """Counts each window's newest revision, by monitor, completeness and verdict."""
    newest = (
        select(windows.c.monitor, func.max(windows.c.sequence).label("sequence"))
        .where(_among(windows.c.monitor, names))
        .group_by(windows.c.monitor, windows.c.window_start)
        .subquery()
    )
    is_newest = (newest.c.monitor == windows.c.monitor) & (newest.c.sequence == windows.c.sequence)
    is_its_verdict = and_(
        verdicts.c.monitor == windows.c.monitor,
        verdicts.c.sequence == windows.c.sequence,
        _among(verdicts.c.monitor, names),
    )
    groups = windows.c.monitor, windows.c.completeness, verdicts.c.finding_status
    return (
        select(*groups, func.count())
        .join(newest, is_newest)
        .outerjoin(verdicts, is_its_verdict)
        .where(_among(windows.c.monitor, names))
        .group_by(*groups)
    )


def _empty_totals() -> Row:
    return {
        "policy_version": None,
        "stage": None,
        "last_rejected_offsets": {},
        "lagging": {},
        **dict.fromkeys(_TOTALS, 0),
        "windows": 0,
        "bad_signatures": 0,
        "rejected": Counter(),
        "completeness": Counter(),
        "verdicts": Counter(),
    }
