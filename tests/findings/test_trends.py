"""Folded trends hold each window once, whatever the order in which verdicts come."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from driftseal.contracts.windows import WindowId
from driftseal.findings.trends import reading
from driftseal.findings.trends.legend import CheckedFeature
from driftseal.findings.trends.packing import pack, unpack
from driftseal.findings.trends.recording import prune_trends
from driftseal.report.course import QUANTILES, quantiles
from tests.findings.desk import result
from tests.findings.test_monitor_page import share_above, words
from tests.support.samples import MONITOR

START = datetime(2026, 3, 1, 21, 40, tzinfo=UTC)
MINUTE = timedelta(minutes=1)
AMOUNT = CheckedFeature("input", "amount")


def take(desk, sequence, start, end, live, revision=0, edges=(0, 10, 20)):
    figures = {
        "rows": sum(live),
        "feature_results": [{"feature": "amount"}],
        "charts": {"amount": {"edges": edges, "reference": [1] * len(live), "live": live}},
    }
    window = WindowId(monitor=MONITOR, start=start, end=end, revision=revision)
    desk.take(desk.verdict(sequence, result() | figures).model_copy(update={"window": window}))


def test_any_span_counts_the_newest_revision_of_each_window_that_starts_in_it(any_desk):
    random = np.random.default_rng(0)
    minutes = [20] * 10 + [45] * 5 + [60, 180, 1_440, 60] + [20] * 10 + [360] * 5 + [20] * 2
    edges = [START + int(total) * MINUTE for total in np.cumsum([0, *minutes])]
    order = [at for at in range(len(minutes)) if at not in (3, 20)]
    order += [20, 5, 17, 3, 5, len(minutes) - 1]  # two that were missed, and revisions
    newest = {}
    for sequence, at in enumerate(order):
        live = random.integers(0, 1_000, 4).tolist()
        take(any_desk, sequence, edges[at], edges[at + 1], live, int(edges[at] in newest))
        newest[edges[at]] = live

    def counted(since, until):
        found = reading.within(connection, MONITOR, "all", since, until)
        return sum((trend.counts_of(AMOUNT)[:-1] for trend in found), np.zeros(4)).tolist()

    with any_desk.database.writing() as connection:
        for _ in range(60):
            since, until = sorted(START + int(n) * MINUTE for n in random.integers(-300, 4_600, 2))
            inside = [live for start, live in newest.items() if since <= start < until]
            assert counted(since, until) == np.sum([[0] * 4, *inside], axis=0).tolist()
        days = datetime(2026, 3, 1, tzinfo=UTC), datetime(2026, 3, 4, tzinfo=UTC)
        assert len(reading.within(connection, MONITOR, "all", *days)) == 3
        whole = counted(*days)
        prune_trends(connection, MONITOR, days[1], None)
        assert counted(*days) == whole
        prune_trends(connection, MONITOR, days[1], days[1])
        assert counted(*days) == [0] * 4


def test_spans_under_two_baselines_are_compared_in_the_newer_bins(desk):
    hours = [START + 60 * at * MINUTE for at in range(3)]
    take(desk, 0, hours[0], hours[1], [0, 400, 400, 0])
    take(desk, 1, hours[1], hours[2], [0, 0, 100, 300], edges=(5, 15, 25))
    spans = zip(
        ("a_since", "a_until", "b_since", "b_until"), sorted(hours + hours[1:2]), strict=True
    )
    wanted = {name: moment.isoformat() for name, moment in spans} | {"view": "compare"}
    page = desk.client().get(f"/monitors/{MONITOR}", params=wanted)
    edge, shares = share_above(page)
    assert (edge, shares.tolist()) == (15, [0.25, 1])
    assert "Estimated" in words(page)


def test_quantiles_are_within_a_bin_of_numpys():
    values = np.random.default_rng(0).gamma(2, 3, 5_000)
    edges = np.arange(0, 26.0)
    counts = np.array([[*np.histogram(values, [-np.inf, *edges, np.inf])[0], 7]])
    assert quantiles(edges, counts)[0] == pytest.approx(np.quantile(values, QUANTILES), abs=0.3)
    assert quantiles(edges[:3], np.array([[9, 0, 0, 11, 0]]))[0, 1:3].tolist() == [-np.inf, np.inf]


@pytest.mark.parametrize("counts", [[], [0], [255, 256], [2**62, 0, 70_000]])
def test_packing_is_exact(counts):
    assert unpack(pack(np.array(counts, np.int64)), len(counts)).tolist() == counts
