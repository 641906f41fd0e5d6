"""A monitor's page shows as clean, or as the same, only what was measured."""

import re
from contextlib import closing
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from sqlalchemy import delete

from driftseal import fit
from driftseal.audit.case_file import Findings
from driftseal.checks.reasons import CoverageTooLow, PolicyExpired, RecordedText, WaitingForRows
from driftseal.checks.result import Result
from driftseal.contracts.names import REST
from driftseal.findings.trends.catch_up import CatchUp
from driftseal.infra.database.trend_tables import trends
from driftseal.report.distribution import distribution
from tests.findings.desk import Desk, result
from tests.findings.test_incidents import broke
from tests.findings.test_monitor_page import hours_marked, words
from tests.release.test_release import unpack
from tests.release.write_site import MONITORS
from tests.support.samples import MONITOR

PAGE = f"/monitors/{MONITOR}"
START = datetime(2026, 3, 1, tzinfo=UTC)
LOSS = RecordedText(text="half of the rows were lost")


def inputs(drifted=(), reasons=(), live=(0, 50, 50, 0), **more):
    """Of amount and age."""
    chart = {"edges": [0, 10, 20], "reference": [0, 50, 50, 0], "live": list(live)}
    return (
        result()
        | Result().concluded(drifted, reasons).signed_form()
        | {
            "rows": sum(live),
            "feature_results": [{"feature": "amount"}, {"feature": "age"}],
            "charts": {"amount": chart, "age": chart},
        }
        | more
    )


def hourly(desk, **query):
    """Its cells are hours, and the first is the monitor's first window."""
    until = START + timedelta(hours=12)
    return desk.client().get(PAGE, params={"range": "7d", "until": until.isoformat()} | query)


@pytest.mark.parametrize(
    "reason", [CoverageTooLow(causes=[LOSS]), PolicyExpired(version=1, expires=START)]
)
def test_no_feature_is_clean_in_a_window_that_cannot_be(desk, reason):
    coverage = result(check="coverage") | Result().concluded(reasons=[LOSS]).signed_form()
    desk.window(inputs(), coverage | {"segment": "region=eu"})
    desk.window(coverage, inputs(reasons=[reason]))
    desk.window(coverage, inputs(["amount"]))
    page = hourly(desk, feature="age")
    assert hours_marked(page, "age", "clean") == {0}
    assert hours_marked(page, "age", "gap") == {1, 2}
    assert hours_marked(page, "amount", "standing") == {2}
    assert "Drifted in 0 of the 1 window that judged it. 2 more gave no verdict." in words(page)
    assert ">clean<" not in desk.client("second").get(f"/windows/{MONITOR}?window=1").text


def test_a_feature_that_never_had_a_verdict_is_not_said_to_be_steady(desk):
    desk.window(inputs(reasons=[LOSS]))
    said = words(hourly(desk))
    assert "No feature has a verdict in this time." in said
    assert "No window gave a verdict on it." in said


def test_a_break_is_marked_on_its_own_feature(desk):
    output = result(check="output") | {"feature_results": [{"feature": "amount"}]}
    desk.window(inputs(reasons=[WaitingForRows(causes=[])]), broke(amount=0.9))
    desk.window(inputs(), broke(region=0.9))
    desk.window(inputs(), output, broke(**{"output.amount": 0.9}))
    page = hourly(desk)
    broken = re.findall(r">([\w.]+) drifted in 0 windows and broke in 1", page.text)
    assert sorted(broken) == ["amount", "amount", "region"]


def test_spans_that_lie_beyond_the_bins_are_not_called_the_same(desk):
    for _ in range(2):
        desk.window(inputs(["amount"], live=(0, 0, 10, 90)))
    hours = [(START + timedelta(hours=n)).isoformat() for n in (0, 1, 1, 2)]
    spans = dict(zip(("a_since", "a_until", "b_since", "b_until"), hours, strict=True))
    said = words(hourly(desk, view="compare", **spans))
    assert "About the same" not in said
    assert "90% of the rows of both spans lie beyond the histogram's ends" in said


def test_a_median_says_how_coarse_its_bin_is(desk):
    desk.window(inputs(live=(0, 100, 0, 0)))
    assert "median about 5 (between 0 and 10)" in hourly(desk).text


def test_shares_of_many_categories_count_every_window_of_a_cell(desk):
    random = np.random.default_rng(0)
    shares = np.array([0.1, *[0.9 / 34] * 34])

    def traffic(rows):
        return pd.DataFrame({"shop": random.choice([f"s{n}" for n in range(35)], rows, p=shares)})

    baseline = fit(traffic(20_000))
    sent = [traffic(1_000) for _ in range(6)]
    sent[0].loc[:300, "shop"] = "s0"
    for rows in sent:
        desk.window(*baseline.check(rows).results)
    page = desk.client().get(PAGE, params={"feature": "shop", "range": "30d"})
    chart = re.search(r'aria-label="s0: its share.*?</svg>', page.text, re.S)[0]
    share = (pd.concat(sent).shop == "s0").mean()
    assert re.findall(r'data-says="([^"]*)"', chart) == [f"{share:.0%}"]


def test_a_late_revision_just_after_the_upgrade_hides_no_earlier_window(any_desk):
    desk = any_desk
    for _ in range(5):
        desk.window(inputs())
    with desk.database.writing() as connection:
        connection.execute(delete(trends))
    amended = desk.verdict(1, inputs(live=(0, 50, 51, 0)))
    window = amended.window.model_copy(update={"revision": 1})
    desk.take(amended.model_copy(update={"sequence": 5, "window": window}))
    CatchUp(desk.site.archive, desk.database).step(60)
    assert "501 rows in 5 windows" in words(hourly(desk))


def test_a_time_without_windows_claims_no_coverage(desk):
    desk.publish()
    said = words(hourly(desk, view="traffic"))
    assert "No window closed in this time." in said
    assert "Lost" not in said


def test_the_windows_of_the_last_release_are_all_on_their_pages(tmp_path):
    site, _ = unpack(tmp_path)
    desk = Desk(site)
    with closing(desk.database):
        CatchUp(site.archive, desk.database).step(60)
        client = desk.client()
        for monitor in MONITORS:
            stored = {each.window.start: each.counts.stored for each in site.manifests(monitor)}
            said = words(client.get(f"/monitors/{monitor}"))
            assert f"{sum(stored.values()):,} rows in {len(stored)} windows" in said
            assert re.search(r"Drifted in [1-9]", said)
            for view in ("compare", "traffic", "producers", "policy", "file"):
                assert client.get(f"/monitors/{monitor}?view={view}").status_code == 200


def test_a_bundles_summary_gives_no_effect_for_a_window_without_a_verdict(desk):
    findings = Findings("all", "input")
    findings.take(desk.verdict(0, inputs(reasons=[LOSS], effect=None)))
    [line] = findings.window_by_window()
    assert line == f"2026-03-01 00:00  unmeasured. No verdict: {LOSS.text}."


def test_an_outcome_that_the_baseline_lacks_keeps_its_name(desk):
    chart = {"categories": ["cut_off", "the rest"], "reference": [0, 100], "live": [10, 90]}
    figures = {"feature_results": [{"feature": "cut_off"}], "charts": {"cut_off": chart}}
    desk.window(result(["cut_off"], check="behaviour") | figures)
    said = words(hourly(desk, feature="cut_off"))
    assert "cut_off baseline 0%" in said
    assert "(the rest)" not in said


def test_a_chart_that_pools_rare_values_does_not_claim_the_largest_moves():
    counts = {"reference": [10] * 10, "live": list(range(10))}
    assert "the 8 that moved most" in distribution({"categories": [*"abcdefghij"]} | counts, "x")
    pooled = distribution({"categories": [*"abcdefghi", REST]} | counts, "x")
    assert "8 of the commonest" in pooled
