"""Where the monitor's responses come from, and what became of them."""

from collections import Counter
from typing import Any

import pyarrow as pa
from sqlalchemy import func, select

from driftseal.contracts.errors import BadEvidence, BadInput, Unavailable
from driftseal.findings.triage.examples import rows_of_window
from driftseal.infra.database.sealed import find_sealed
from driftseal.infra.database.tables import accounts, windows
from driftseal.infra.evidence.documents import Manifest
from driftseal.rows import layout
from driftseal.web.pages.monitor.turns import turn_to_read_rows
from driftseal.web.pages.monitor.visit import Visit

_MOST_PRODUCERS = 50
_COUNTS = ("received", "stored", "duplicate", "too_late")


def values(visit: Visit) -> dict[str, Any]:
    """Of the windows on the axis, each in its newest revision."""
    newest = (
        select(func.max(windows.c.sequence))
        .filter_by(monitor=visit.monitor)
        .where(windows.c.window_start >= visit.axis.start, windows.c.window_start < visit.axis.end)
        .group_by(windows.c.window_start)
        .correlate(None)
    )
    sums = [func.sum(column) for column in windows.c[(*_COUNTS, "lost_at_least")]]
    query = (
        select(windows.c.completeness, func.count(), *sums)
        .filter_by(monitor=visit.monitor)
        .where(windows.c.sequence.in_(newest))
        .group_by(windows.c.completeness)
    )
    own_accounts = select(*accounts.c["rejected", "lagging", "open"]).filter_by(
        monitor=visit.monitor
    )
    with visit.site.database.reading() as connection:
        groups = connection.execute(query).all()
        running = connection.execute(own_accounts).all()
    totals: Counter[str] = Counter()
    for _, _, *counts in groups:
        totals.update(dict(zip((*_COUNTS, "lost"), map(int, counts), strict=True)))
    return {
        "completeness": Counter({name: count for name, count, *_ in groups}),
        "totals": totals,
        "waiting": sum(account.open for account in running),
        "rejected": sum((Counter(account.rejected) for account in running), Counter()),
        "lagging": {name: lag for account in running for name, lag in account.lagging.items()},
    }


def producer_values(visit: Visit) -> dict[str, Any]:
    """Those of the last window with rows. Only the rows themselves name every producer."""
    last = select(windows.c.sequence).filter_by(monitor=visit.monitor)
    last = last.where(windows.c.stored > 0, windows.c.window_start < visit.axis.end)
    last = last.order_by(windows.c.window_start.desc(), windows.c.revision.desc()).limit(1)
    with visit.site.database.reading() as connection:
        sequence = connection.scalar(last)
        if sequence is None:
            return {"manifest": None, "problem": "no window has rows yet"}
        sealed = find_sealed(connection, Manifest, visit.monitor, sequence)
    try:
        manifest = sealed.read(visit.site.archive, Manifest).document
        with turn_to_read_rows():
            producers = _producers(rows_of_window(visit.site.archive, manifest))
    except (BadEvidence, BadInput, Unavailable) as error:
        return {"manifest": None, "problem": str(error)}
    shortfalls = {each.producer_id: each for each in manifest.attestation.shortfalls}
    silent = [(name, 0, None) for name in shortfalls.keys() - {each[0] for each in producers}]
    listed = sorted(silent + producers, key=lambda each: (each[0] not in shortfalls, -each[1]))
    return {
        "manifest": manifest,
        "producers": listed[:_MOST_PRODUCERS],
        "hidden": len(listed[_MOST_PRODUCERS:]),
        "shortfalls": shortfalls,
    }


def _producers(rows: pa.Table) -> list[tuple[str, int, Any]]:
    """Each one's id, its rows and the time of its last."""
    if layout.PRODUCER not in rows.schema.names:
        rows = rows.append_column(layout.PRODUCER, pa.nulls(rows.num_rows, pa.string()))
    groups = rows.group_by(layout.PRODUCER).aggregate(
        [([], "count_all"), (layout.EVENT_TIME, "max")]
    )
    return [
        (group[layout.PRODUCER] or "", group["count_all"], group[f"{layout.EVENT_TIME}_max"])
        for group in groups.to_pylist()
    ]
