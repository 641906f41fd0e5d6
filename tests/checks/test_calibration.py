"""Simulated hourly traffic. Its level and volume follow the day, and each hour differs a little."""

import numpy as np
import pandas as pd
import pytest

import driftseal
from driftseal.checks.window import Window
from driftseal.policy.suite import Suite

NOON, NIGHT = 24 * 30 + 12, 24 * 30


def hour(number, rows=None):
    random, daylight = np.random.default_rng(number), -np.cos(number / 24 * 2 * np.pi)
    rows = rows or random.poisson(150 + 100 * daylight)
    mobile = 1 / (1 + np.exp(-daylight - random.normal(0, 0.2)))
    return pd.DataFrame(
        {
            "ts": pd.Timestamp("2026-03-02", tz="UTC")
            + pd.to_timedelta(number + np.arange(rows) / rows, "h"),
            "load": random.normal(2 * daylight + random.normal(0, 0.2), 1, rows),
            "size": random.normal(size=rows),
            "device": np.where(random.random(rows) < mobile, "phone", "desktop"),
        }
    )


HOURS = [hour(number) for number in range(24 * 7)]
WEEK = pd.concat(HOURS)
WAYS = {
    "list": lambda: driftseal.fit([each.drop(columns="ts") for each in HOURS]),
    "times": lambda: driftseal.fit(WEEK, window="1h"),
    "order": lambda: driftseal.fit(WEEK.drop(columns="ts")),
    "cycle": lambda: driftseal.fit(WEEK, window="1h", cycle="1d"),
}


@pytest.fixture(scope="module")
def baselines():
    return {way: fit() for way, fit in WAYS.items()}


def drifted(baseline, live):
    return [
        feature for result in baseline.check(live).results for feature in result["finding_features"]
    ]


@pytest.mark.parametrize("way", WAYS)
def test_ordinary_hours_are_quiet_and_faults_are_not(baselines, way):
    baseline, noon = baselines[way], hour(NOON)
    assert sum(bool(drifted(baseline, hour(number))) for number in range(1_000, 1_120)) <= 3
    assert drifted(baseline, noon.assign(load=noon.load + 4)) == ["load"]
    assert drifted(baseline, noon.assign(load=noon.load.iloc[0])) == ["load"]
    assert drifted(baseline, noon.assign(size=noon["size"] + 0.6)) == [
        "size"
    ]  # steady, so as sharp as ever


def test_without_calibration_the_same_hours_alarm(baselines):
    shuffled = driftseal.fit(WEEK.drop(columns="ts").sample(frac=1, random_state=0))
    assert (shuffled.policy.input.calibration, drifted(shuffled, hour(NOON))) == (
        None,
        ["device", "load"],
    )
    assert (
        baselines["times"]
        .check(hour(NOON))
        .result("input")["feature_results"][0]["within_ordinary"]
    )


def test_times_change_no_result_unless_a_cycle_was_asked_for(baselines):
    baseline, live = baselines["times"], hour(NOON)
    timed = Window.whole(
        driftseal.fit(live.assign(ts=hour(NIGHT).ts[0]), baseline.policy).suite.reference
    )
    assert baseline.suite.run(timed) == baseline.check(live.drop(columns="ts")).typed_results
    assert 'cycle = "1d"' in " ".join(baseline.notes)


def test_a_cycle_tells_night_traffic_at_noon(baselines):
    night = hour(NIGHT)
    at_noon = night.assign(ts=night.ts + pd.Timedelta("12h"))
    assert drifted(baselines["times"], at_noon) == drifted(baselines["cycle"], night) == []
    assert drifted(baselines["cycle"], at_noon) == ["volume", "device", "load"]


def test_a_drop_in_volume_is_a_finding():
    baseline = driftseal.fit([hour(NOON + 24 * day) for day in range(10)])
    coverage = baseline.check(hour(NOON, 60)).result("coverage")
    assert (coverage["finding_features"], coverage["effect"] > 0.7) == (["volume"], True)
    assert "volume" not in drifted(baseline, hour(NOON, 200))
    assert "too short for alpha = 0.01" in baseline.notes[0]


def test_a_whole_week_is_judged_more_sharply_than_an_hour(baselines):
    week = pd.concat(map(hour, range(24 * 7, 24 * 14)))
    assert drifted(baselines["times"], week) == []
    assert drifted(baselines["times"], week.assign(load=week.load + 1.5)) == ["load"]


def test_a_column_that_is_constant_in_most_windows_is_calibrated():
    windows = [
        each[["device"]].assign(rain=float(number % 40 == 1))
        for number, each in enumerate(HOURS[:80])
    ]
    baseline = driftseal.fit(windows)
    assert [drifted(baseline, windows[12].assign(rain=rain)) for rain in (0, 1, -999)] == [
        [],
        [],
        ["rain"],
    ]


def test_a_table_sorted_by_a_column_is_not_taken_for_history():
    baseline = driftseal.fit(WEEK.drop(columns="ts").sort_values("load"))
    assert (baseline.policy.input.calibration, "sorted by load" in baseline.notes[0]) == (
        None,
        True,
    )


@pytest.mark.parametrize("way", WAYS)
def test_the_limits_travel_in_the_baseline(baselines, way, tmp_path):
    suite = baselines[way].suite
    np.savez(tmp_path / "prepared.npz", allow_pickle=False, **suite.prepared)
    stored = driftseal.Baseline(
        Suite(suite.policy, suite.reference, dict(np.load(tmp_path / "prepared.npz")))
    )
    assert stored.check(hour(NOON)[::-1]).to_json() == baselines[way].check(hour(NOON)).to_json()
