"""Sudden breaks, slow drift and quiet hours, as a backtest alerts on them."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import driftseal
from tests.support.machine import NO_PUBLIC_DATA, SHARED
from tests.support.traffic import backtest, told, traffic

FLIGHTS = SHARED / "data/tabular/flights/flights.parquet"
pytestmark = pytest.mark.slow

needs_flights = pytest.mark.skipif(not FLIGHTS.exists(), reason=NO_PUBLIC_DATA)


def shuffled(column):
    return np.random.default_rng(0).permutation(column.to_numpy())


def every_fifth(column, value):
    return column.mask(np.arange(len(column)) % 5 == 0, value)


FAULTS = {
    "unit": ("amount", lambda x: x * 10, "amount changed suddenly"),
    "shift": ("warmth", lambda x: x + 10, "its median is"),
    "stuck": ("warmth", lambda x: x * 0 + 10, "100% of values are exactly 10"),
    "noise": ("warmth", lambda x: 10 + (x - 10) * 3, "times as widely"),
    "missing": ("warmth", lambda x: every_fifth(x, np.nan), "20% of values are missing"),
    "sentinel": ("warmth", lambda x: every_fifth(x, -999), "far outside the baseline's range"),
    "shuffled": ("tax", shuffled, "its correlation with"),
    "new category": ("region", lambda x: x.replace("us", "usa"), "are new, or rare"),
    "one label": ("decision", lambda x: "deny", "100% of values are “deny”"),
}


@pytest.mark.parametrize(("column", "fault", "words"), FAULTS.values(), ids=FAULTS)
def test_a_fault_is_one_alert_that_says_what_broke_and_ends_with_it(column, fault, words):
    rows = traffic([300] * 30)
    hit = rows.window.between(18, 20)
    rows.loc[hit, column] = fault(rows.loc[hit, column])
    past = backtest(rows, 12)
    [alert] = past.alerts
    assert (alert["at"], alert["kind"], alert["slice"]) == ("2026-03-20", "break", {})
    assert {"decision": "label"}.get(column, column) in alert["features"]
    assert alert["severity"] != "low"
    assert words in alert["summary"]
    [case] = [case for case in past.cases if case["check"] == "breaks"]
    assert (case["windows"], case["recovered"]) == (3, True)
    json.dumps(past.alerts)


@pytest.mark.parametrize(
    "fault", [lambda x: x * 10, lambda x: x + 15, lambda x: x * 0 + 9, lambda x: np.nan]
)
def test_a_fault_in_one_slice_names_it(fault):
    rows = traffic([500] * 24)
    hit = rows.window.between(18, 20) & (rows.region == "br")
    rows.loc[hit, "warmth"] = fault(rows.loc[hit, "warmth"])
    [alert] = backtest(rows, 12).alerts
    assert (alert["kind"], alert["features"], alert["slice"]) == (
        "break",
        ["warmth"],
        {"region": "br"},
    )
    assert "rows with region=br" in alert["summary"]


@pytest.mark.parametrize(
    ("fault", "words"), [(np.nan, "100% of values are missing"), (9.0, "every value is 9")]
)
def test_a_slice_of_a_sampled_window_is_told_by_all_of_its_rows(fault, words):
    rows = traffic([5_000] * 14)
    hit = (rows.window == 12) & (rows.region == "br")
    rows.loc[hit, "warmth"] = fault
    [alert] = backtest(rows, 10).alerts
    assert f"in the {hit.sum():,} rows with region=br: {words}" in alert["summary"]
    assert backtest(rows.sample(frac=1, random_state=0), 10).alerts == [alert]


def test_a_break_in_a_slice_that_is_not_followed_is_still_named():
    rows = traffic([1_200] * 13)
    random = np.random.default_rng(0)
    rows = rows.join(pd.DataFrame(random.normal(size=(len(rows), 100))).add_prefix("x"))
    rows["shop"] = random.choice(list("abcdefghijkl"), len(rows))
    rows.loc[(rows.window == 12) & (rows.shop == "l"), "warmth"] = np.nan
    [alert] = backtest(rows, 10).alerts
    assert (alert["kind"], alert["slice"]) == ("break", {"shop": "l"})


@pytest.mark.parametrize("seed", range(3))
def test_noise_in_all_rows_is_not_blamed_on_a_slice_that_was_narrow(seed):
    rows = traffic([600] * 14, seed=seed)
    random = np.random.default_rng(seed)
    airport = random.integers(25, size=len(rows))
    rows["airport"] = [f"A{number}" for number in airport]
    rows["distance"] = 200.0 + 100 * airport
    hit = rows.window == 12
    rows.loc[hit, "distance"] += random.normal(0, 2 * rows.distance.std(), hit.sum())
    [alert] = backtest(rows, 10).alerts
    assert (alert["features"], alert["slice"]) == (["distance"], {})


def test_a_slice_counts_the_rows_that_also_lack_a_related_feature():
    rows = traffic([1_000] * 14)
    is_cancelled = np.random.default_rng(0).random(len(rows)) < 0.1
    rows.loc[is_cancelled, ["amount", "tax"]] = np.nan
    rows.loc[(rows.window == 12) & (rows.region == "jp"), "amount"] = np.nan
    [alert] = backtest(rows, 10).alerts
    assert "with region=jp: 100% of values are missing" in alert["summary"]


def test_a_gross_break_stays_open_while_it_lasts_and_its_end_is_no_alert():
    rows = traffic([200] * 60)
    rows.loc[rows.window.between(15, 44), "warmth"] += 50
    rows.loc[rows.window.between(30, 32), "amount"] = np.nan
    past = backtest(rows, 12)
    assert told(past) == [(15, "break", "warmth"), (30, "break", "amount")]
    [case] = [case for case in past.cases if case["check"] == "breaks"]
    assert (case["windows"], case["recovered"]) == (30, True)


def test_a_mild_break_that_lasts_is_left_to_the_baseline_as_standing_drift():
    rows = traffic([2_000] * 30)
    rows.loc[rows.window >= 14, "warmth"] += 2
    past = backtest(rows, 10)
    assert [(each["kind"], each["severity"]) for each in past.alerts] == [
        ("break", "medium"),
        ("drift", "low"),
    ]
    assert {case["check"]: case["recovered"] for case in past.cases} == {
        "breaks": True,
        "input": False,
    }


@pytest.mark.parametrize("seed", range(3))
def test_a_slow_ramp_is_one_low_alert_and_no_break(seed):
    rows = traffic([300] * 90, seed=seed)
    rows["warmth"] += 0.03 * 5 * (rows.window - 30).clip(lower=0)
    [alert] = backtest(rows).alerts
    assert (alert["kind"], alert["severity"], alert["features"]) == ("drift", "low", ["warmth"])


def test_slow_drift_is_more_than_low_once_the_outputs_move_with_it():
    rows = traffic([1_000] * 70)
    rows["warmth"] += 0.15 * (rows.window - 20).clip(lower=0)
    rows["decision"] = np.where(rows.warmth > 14, "deny", "approve")
    alerts = backtest(rows, 20).alerts
    assert {alert["kind"] for alert in alerts} == {"drift"}
    assert alerts[-1]["severity"] != "low"


def test_a_break_inside_seasonal_drift_alerts_and_has_its_own_dates():
    rows = traffic([300] * 80)
    rows["warmth"] += 0.2 * (rows.window - 20).clip(lower=0)
    rows.loc[rows.window.between(60, 64), "amount"] = np.nan
    past = backtest(rows, 20)
    assert [each[1:] for each in told(past)] == [("drift", "warmth"), ("break", "amount")]
    page = past.to_html()
    assert page.index("Alerts") < page.index("Standing drift")
    assert "Inputs · 2026-05-01 to 2026-05-05 · 5 windows" in page


def test_a_weekly_cycle_is_found_so_that_a_weekday_like_a_weekend_is_a_break():
    rows = traffic([300] * 63)
    rows.loc[(rows.window % 7 >= 5) | (rows.window == 51), "warmth"] += 10
    assert told(backtest(rows, 35)) == [(51, "break", "warmth")]


def office_hours(days, rate=40):
    hours = np.arange(24 * days)
    is_open = (hours % 24 >= 8) & (hours % 24 < 18) & (hours // 24 % 7 < 5)
    return np.random.default_rng(0).poisson(rate, len(hours)) * is_open


def test_nights_and_weekends_are_quiet_and_a_feed_that_stops_by_day_alerts():
    sizes = office_hours(31)
    stop = 24 * 29 + 11
    sizes[stop : stop + 4] = 0
    past = backtest(traffic(sizes, "1h"), 24 * 21, "1h")
    assert told(past, "1h") == [(stop, "gap")]
    night = next(window for window in past.windows if window["first"] == "2026-03-24 03:00")
    assert night["finding_status"] == "UNKNOWN"
    assert night["results"][0]["reason"] == "no rows came, as is usual at this time"


def test_quiet_hours_are_learned_from_live_traffic_where_the_reference_has_no_times():
    rows = traffic(office_hours(5), "1h").drop(columns="window")
    reference = traffic([2_000], seed=1).drop(columns=["window", "ts"])
    past = driftseal.backtest(rows, reference=reference, time="ts", window="1h", output="decision")
    assert told(past, "1h") == [(18, "gap")]  # the first evening, and no other


def test_a_collapse_in_volume_is_a_break():
    sizes = [400] * 20
    sizes[16] = 6
    [alert] = backtest(traffic(sizes), 12).alerts
    assert (alert["kind"], alert["features"]) == ("break", ["volume"])
    assert "6 rows came, against about 400" in alert["summary"]


def test_thin_windows_wait_until_they_can_be_judged_together():
    rows = traffic([8] * 24 * 9, "1h")
    rows.loc[rows.window >= 24 * 8, "warmth"] += 20
    past = backtest(rows, 24 * 6, "1h")
    statuses = [window["finding_status"] for window in past.windows[:6]]
    assert statuses == ["UNKNOWN", "UNKNOWN", "NO_FINDING"] * 2
    waiting = "it waits for more rows, since the window has 16 of the 20 rows needed"
    assert past.windows[1]["results"][1]["reason"] == waiting
    [(window, _, feature), *_] = told(past, "1h")
    assert feature == "warmth"
    assert 24 * 8 <= window < 24 * 8 + 3
    assert "break" in {alert["kind"] for alert in past.alerts}


def test_a_monitor_that_never_has_enough_rows_becomes_a_gap():
    history = traffic([1, 0, 0, 0, 0, 0, 0] * 10 + [1]).drop(columns="window")
    reference = traffic([500]).drop(columns=["window", "ts"])
    past = driftseal.backtest(history, reference=reference, time="ts", window="1d")
    assert any("rows needed" in alert["summary"] for alert in past.alerts if alert["kind"] == "gap")


@settings(max_examples=6)
@given(st.integers(0, 1_000), st.sampled_from([30, 120, 600]))
def test_steady_traffic_wakes_nobody_whatever_the_order_of_its_rows(seed, size):
    rows = traffic([size] * 24, seed=seed)
    past = backtest(rows, 10)
    assert [alert for alert in past.alerts if alert["kind"] != "drift"] == []
    assert backtest(rows.sample(frac=1, random_state=seed), 10).windows == past.windows


def test_false_alerts_in_steady_traffic_keep_the_budget():
    months = 3
    rows = traffic([100] * 24 * (7 + 30 * months), "1h")
    assert len(backtest(rows, 24 * 7, "1h", alpha=None).alerts) <= months


@needs_flights
@pytest.mark.parametrize("month", [1, 7])
def test_a_month_of_flights_in_hourly_windows_against_itself_alerts_at_most_once(month):
    flights = pd.read_parquet(FLIGHTS)
    rows = flights[flights.ts.dt.month == month]
    assert len(driftseal.backtest(rows, reference=rows, time="ts", window="1h").alerts) <= 1


@needs_flights
def test_tiny_carriers_and_200_requests_a_day_stay_within_the_budget():
    flights = pd.read_parquet(FLIGHTS)
    february, march = (flights[flights.ts.dt.month == month] for month in (2, 3))
    past = driftseal.backtest(
        march, reference=february, time="ts", segments=["carrier"], window="1d"
    )
    assert [alert for alert in past.alerts if alert["kind"] == "gap"] == []
    assert len([alert for alert in past.alerts if alert["severity"] != "low"]) <= 1

    few = flights.sample(frac=0.22, random_state=0)
    months = few.ts.dt.month
    assert (
        len(driftseal.backtest(few[months.between(9, 11)], reference=few[months == 8]).alerts) <= 3
    )


def waking(past, window="1d"):
    return [
        each
        for each, alert in zip(told(past, window), past.alerts, strict=True)
        if alert["severity"] != "low"
    ]


def test_a_feed_that_stops_alerts_though_a_break_in_its_volume_is_open():
    sizes = [800] * 14 + [100] * 12 + [0] * 3 + [100] * 2
    past = backtest(traffic(sizes), 10)
    assert waking(past) == [(14, "break", "volume"), (26, "gap")]
    assert past.alerts[-1]["severity"] == "high"


def test_a_second_break_in_a_feature_that_is_still_broken_alerts():
    rows = traffic([300] * 32)
    rows.loc[rows.window >= 14, "warmth"] += 15
    rows.loc[rows.window >= 26, "warmth"] *= 60
    assert waking(backtest(rows, 10)) == [(14, "break", "warmth"), (26, "break", "warmth")]


@pytest.mark.parametrize("second", [16, 24])
def test_the_same_fault_in_a_second_slice_alerts_and_names_that_one(second):
    rows = traffic([500] * 28)
    rows.loc[(rows.window >= 14) & (rows.region == "jp"), "warmth"] = np.nan
    rows.loc[(rows.window >= second) & (rows.region == "br"), "warmth"] = np.nan
    alerts = [alert for alert in backtest(rows, 10).alerts if alert["kind"] == "break"]
    assert [alert["slice"] for alert in alerts] == [{"region": "jp"}, {"region": "br"}]


def test_features_are_still_judged_after_a_break_has_left_windows_thin():
    rows = traffic([400] * 14 + [12] * 14)
    rows.loc[rows.window >= 24, "warmth"] *= 60
    assert [each[1:] for each in waking(backtest(rows, 10))] == [
        ("break", "volume"),
        ("break", "warmth"),
    ]


def test_a_small_segment_that_vanishes_is_a_break():
    rows = traffic([5_000] * 12)
    rows.loc[::90, "region"] = "nz"
    rows = rows[(rows.window < 10) | (rows.region != "nz")]
    assert waking(backtest(rows, 8, segments=["region"])) == [(10, "break", "region")]


def test_the_end_of_a_long_stuck_value_in_short_windows_is_no_alert():
    rows = traffic([50] * 24 * 7, "1h")
    rows["warmth"] += 3 * np.sin(rows.window * np.pi / 12)
    rows.loc[rows.window.between(110, 145), "warmth"] = 0.5
    assert waking(backtest(rows, 96, "1h"), "1h") == [(110, "break", "warmth")]


@needs_flights
def test_check_finds_a_feature_that_one_small_carrier_has_lost():
    flights = pd.read_parquet(FLIGHTS)
    baseline = driftseal.fit(flights[flights.ts.dt.month == 9], time="ts", window="1d")
    day = flights[flights.ts.between("2013-10-15", "2013-10-16")]
    assert baseline.check(day).causes == []
    [cause] = baseline.check(day.assign(dep_delay=day.dep_delay.mask(day.carrier == "WN"))).causes
    assert (cause["feature"], cause["slice"]) == ("dep_delay", {"carrier": "WN"})


def test_the_new_values_of_a_long_tail_are_no_break():
    rows = traffic([300] * 10)
    rows["shop"] = "s" + pd.Series(np.random.default_rng(0).zipf(1.3, len(rows))).astype(str)
    past = backtest(rows, 5)
    assert "shop" in past.policy.input.categorical_features
    assert waking(past) == []


def test_a_fault_in_all_rows_names_no_slice_though_slices_differ():
    rows = traffic([500] * 14)
    rows["warmth"] += rows.region.map({"eu": 100, "us": 110, "jp": 150, "br": 400})
    for fault in (rows.warmth * 0 + 100, rows.warmth / 100_000):
        broken = rows.assign(warmth=rows.warmth.mask(rows.window >= 12, fault))
        assert [alert["slice"] for alert in backtest(broken, 10).alerts] == [{}]
