"""A monitor with 200 simulated features and a year of hourly windows, for the pages benchmark.

Twenty-four windows of 1,000 rows are really measured. In half of them a tenth of the features
drift. Each hour takes one of them at random, so the heat map is as ragged as it can be. The last
two days go through intake. Earlier hours copy those windows' trends, and are folded alike.
"""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pyarrow as pa
from sqlalchemy import text

from driftseal import fit
from driftseal.contracts.windows import WindowId
from driftseal.findings.intake import Intake
from driftseal.findings.trends.recording import store_windows
from driftseal.findings.trends.trend import trends_of
from driftseal.infra.database import Database
from driftseal.infra.evidence import load_signer, sign
from driftseal.infra.evidence.documents import Verdict
from driftseal.monitors.differences import as_json

MONITOR = "wide/year"
FEATURES, MEASURED, HOUR = 200, 24, timedelta(hours=1)

_PAGE = f"/monitors/{MONITOR}"
ADDRESSES = {
    "monitor": [_PAGE, f"{_PAGE}?feature=x150", f"{_PAGE}?feature=c3", f"{_PAGE}?range=7d"],
    "monitor_year": [f"{_PAGE}?range=1y", f"{_PAGE}?range=1y&feature=c3"],
    "monitor_year_every_feature": [f"{_PAGE}?range=1y&more=1"],
    "monitor_compare": [f"{_PAGE}?view=compare", f"{_PAGE}?view=compare&range=1y"],
    "monitor_policy_and_traffic": [f"{_PAGE}?view=policy", f"{_PAGE}?view=traffic&range=1y"],
}
_WINDOWS = """
    INSERT INTO windows (monitor, sequence, window_start, window_end, revision, digest,
        completeness, received, stored, duplicate, too_late, lost, rejected)
    SELECT monitor, sequence, since, until, 0, '', 'PROVEN', stored, stored, 0, 0, 0, '{}'
    FROM trends WHERE monitor = :monitor AND sequence IS NOT NULL
"""
_BYTES = """
    SELECT avg(pg_column_size(trends.*)) FROM trends
    WHERE monitor = :monitor AND sequence IS NOT NULL
"""


def _traffic(rows, seed, shift=0.0):
    random = np.random.default_rng(seed)
    numbers = {f"x{n}": random.normal(shift * (n < 20), 1, rows) for n in range(FEATURES - 20)}
    texts = {f"c{n}": random.choice(list("abcdefgh"), rows) for n in range(20)}
    return pa.table(numbers | texts)


def fill_a_year(site, days, end):
    reference = _traffic(4_000, 0)
    baseline = fit(reference, window="1h")
    published = site.publish(reference, as_json(baseline.suite.policy) | {"monitor": MONITOR})
    measured = [
        baseline.check(_traffic(1_000, 1 + n, 0.1 * n * (n % 2))).typed_results
        for n in range(MEASURED)
    ]
    hours = 24 * days
    turns = np.random.default_rng(0).integers(0, MEASURED, hours).tolist()

    def verdict(hour, results):
        start = end - (hours - hour) * HOUR
        window = WindowId(monitor=MONITOR, start=start, end=start + HOUR, revision=0)
        place = {"window": window, "sequence": hour, "policy": published.digest}
        return Verdict(**place, manifest="0" * 64, results=results)

    kinds = [next(trends_of(verdict(0, results))) for results in measured]
    copies = [
        replace(
            kinds[turn],
            sequence=n,
            since=kinds[0].since + n * HOUR,
            until=kinds[0].until + n * HOUR,
        )
        for n, turn in enumerate(turns[:-48])
    ]
    signer = load_signer(site.settings, site.archive.trust, "evaluator")
    newest = [sign(verdict(n, measured[turns[n]]), signer) for n in range(hours - 48, hours)]
    with Database.open(site.settings).writing() as connection:
        store_windows(connection, {MONITOR: copies}, {MONITOR: None})
        Intake(connection, site.archive, end).take([published, *newest])
        connection.execute(text(_WINDOWS), {"monitor": MONITOR})
        connection.execute(text("ANALYZE trends, windows"))
        size = connection.scalar(text(_BYTES), {"monitor": MONITOR})
    return {"wide_monitor": {"features": FEATURES, "windows": hours, "trend_bytes": round(size)}}
