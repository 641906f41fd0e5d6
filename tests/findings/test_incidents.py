"""No case hides a new fault, and one cause is one alert, row and page."""

import re
from datetime import UTC, datetime, timedelta

from driftseal.contracts.time import to_instant
from tests.findings.desk import act, case, result, story
from tests.support.results import measured, unmeasured
from tests.support.samples import HOUR

COVERED = {"check": "coverage"} | measured()
ALARM = {
    "false_case_every": "30d",
    "window_alpha": 0.01,
    "severe_effect": 0.2,
    "clean_windows_to_recover": 2,
}


def drift(segment="all", tests=None, p_value=1e-7, **effects):
    """An input result. `tests` has the failed test of each feature where it is not the main one."""
    figures = [
        {
            "feature": name,
            "finding": True,
            "failed_tests": [(tests or {}).get(name, "distribution")],
        }
        | {"corrected_p_value": p_value}
        for name in effects
    ]
    found = result(effects, max(effects.values(), default=0), segment)
    return found | {"effects": effects, "feature_results": figures}


def broke(**effects):
    statement = {"code": "broke", "statistic": "middle", "live": 9, "recent": 1, "rows": 100}
    found = result(effects, max(effects.values(), default=0), check="breaks")
    told = {name: statement | {"feature": name} for name in effects}
    return found | {"effects": effects, "explanations": told, "breaks": list(told.values())}


def notes(client, number=1):
    lines = client.get(f"/api/v1/cases/{number}/history").json()["items"]
    return [line["note"] for line in reversed(lines) if line["alert"]]


def rows_in_queue(client, address="/"):
    return [int(number) for number in re.findall(r'data-case="(\d+)"', client.get(address).text)]


def test_a_new_feature_alerts_while_a_season_holds_the_case_open(desk):
    client = desk.client()
    desk.window(drift(warmth=0.9))
    desk.window(drift(warmth=0.9))
    for _ in range(5):
        desk.window(drift(warmth=0.9, amount=0.6, tests={"amount": "missing"}))
    assert story(client) == ["opened!", "worsened!"]
    assert notes(client)[1].startswith("amount drifted.")
    assert case(client)["features"] == ["warmth", "amount"]


def test_a_new_kind_of_fault_in_the_same_feature_alerts(desk):
    client = desk.client()
    desk.window(drift(warmth=0.9))
    desk.window(drift(warmth=0.9, tests={"warmth": "missing"}))
    assert story(client) == ["opened!", "worsened!"]


def test_a_check_that_starts_to_fail_alerts_while_its_drift_is_open(desk):
    client = desk.client()
    desk.window(drift(warmth=0.9))
    for _ in range(2):
        desk.window({"check": "input"} | unmeasured("ERROR", "it failed"))
    assert (story(client), notes(client)[1]) == (["opened!", "worsened!"], "No verdict: it failed.")
    assert case(client)["condition"] == "drifting"


def test_an_open_case_lets_no_chance_finding_past_the_budget(desk):
    desk.publish(alarm=ALARM)
    client = desk.client()
    desk.window(drift(warmth=0.9))
    desk.window(drift(warmth=0.9, amount=0.3, p_value=0.004))
    assert story(client) == ["opened!"]
    desk.window(drift(warmth=0.9, amount=0.3, p_value=0.004))
    assert story(client) == ["opened!", "worsened!"]


def test_people_silence_what_they_saw_and_nothing_else(desk):
    client = desk.client()
    desk.window(drift(warmth=0.9, tax=0.1))
    act(client, 1, "resolve", resolution="expected")
    desk.window(drift(warmth=0.95, tax=0.12))
    assert case(client)["status"] == "resolved"
    desk.window(drift(warmth=0.95, tax=0.8))
    assert case(client)["status"] == "new"
    act(client, 1, "snooze", hours=24)
    desk.window(drift(warmth=0.95, tax=0.8, amount=0.3))
    assert story(client) == ["opened!", "resolved", "worsened!", "snoozed", "worsened!"]


def test_features_that_shrink_and_swap_places_stay_resolved(desk):
    client = desk.client()
    desk.window(drift(warmth=0.6, amount=0.5))
    act(client, 1, "resolve", resolution="expected")
    desk.window(drift(warmth=0.4))
    desk.window(drift(warmth=0.2, amount=0.3))
    assert story(client) == ["opened!", "resolved"]


def test_a_grouped_segment_that_moves_to_another_feature_gets_its_own_alert(desk):
    client = desk.client()
    desk.window(drift(warmth=0.6), drift("region=eu", warmth=0.5))
    assert (story(client, 2), case(client, 2)["led_by"]) == (["opened"], 1)
    desk.window(drift(warmth=0.6), drift("region=eu", amount=0.5))
    assert (story(client, 2), case(client, 2)["led_by"]) == (["opened", "worsened!"], None)


def test_a_case_fixed_during_a_clean_window_reopens_if_the_next_drifts(desk):
    desk.publish(alarm=ALARM)
    client = desk.client()
    start = to_instant(datetime.now(UTC)) // HOUR * HOUR - HOUR
    desk.take(desk.verdict(0, drift(amount=0.6), start=start))
    act(client, 1, "resolve", resolution="fixed")
    desk.take(desk.verdict(1, drift(), start=start))
    desk.take(desk.verdict(2, drift(amount=0.6), start=start))
    assert story(client) == ["opened!", "resolved", "recurred!"]


def test_a_fault_after_a_fix_has_its_own_start_effect_and_severity(desk):
    desk.publish(alarm=ALARM)
    client = desk.client()
    desk.window(drift(amount=0.9))
    act(client, 1, "resolve", resolution="fixed")
    desk.window(drift())
    for _ in range(2):
        desk.window(drift(age=0.3))
    expected = {"since": "2026-03-01T02:00:00Z", "windows": 2, "effect": 0.3, "severity": "high"}
    assert case(client).items() >= expected.items()
    assert story(client) == ["opened!", "resolved", "recurred!"]


def test_one_fault_in_one_region_is_one_alert_and_one_row_until_it_ends(any_desk):
    desk = any_desk
    client = desk.client()
    outputs = result(["label"], 0.6, check="output")
    desk.window(
        COVERED, broke(amount=0.3), drift(amount=0.3), drift("region=eu", amount=0.6), outputs
    )
    stories = {case(client, n)["check"]: story(client, n) for n in range(1, 5)}
    assert stories == {"breaks": ["opened!"], "input": ["opened"], "output": ["opened"]}
    assert case(client)["severity"] == "critical"
    assert rows_in_queue(client) == [1]
    assert "Also shows in" in client.get("/").text
    assert len(rows_in_queue(client, "/?check=input")) == 2  # a filter that hides the lead
    assert desk.site.run("cases").output.count("fraud/checkout") == 1
    assert desk.site.run("cases").output.endswith(f"\n\n#1 {case(client)['summary']}\n")

    desk.window(COVERED, broke(), drift(), drift("region=eu"), result(check="output"))
    assert [story(client, n)[1:] for n in range(1, 5)] == [["recovered"]] * 4
    assert rows_in_queue(client) == [1]


def test_the_same_break_on_many_monitors_is_one_incident(any_desk):
    desk = any_desk
    client = desk.client()
    for number in range(5):
        desk.window(COVERED, broke(amount=0.6), drift(amount=0.6), monitor=f"shop/{number}")
    desk.window(COVERED, broke(warmth=0.6), monitor="shop/other")
    cases = client.get("/api/v1/cases").json()["items"]
    alerted = [each["monitor"] for each in cases if "opened!" in story(client, each["id"])]
    assert sorted(alerted) == ["shop/0", "shop/other"]
    assert len(rows_in_queue(client)) == 2
    assert "also on shop/1, shop/2, shop/3, shop/4" in desk.site.run("cases").output
    # Someone who may not see the lead still sees their own monitor's case.
    assert rows_in_queue(desk.client("second", "viewer", "--monitor", "shop/3"))

    desk.window(COVERED, broke(), drift(), monitor="shop/0")
    desk.window(COVERED, broke(amount=0.6), drift(amount=0.6), monitor="shop/1")
    assert story(client, 3) == ["opened", "continued!"]


def test_an_outage_of_the_pipeline_is_one_incident(desk):
    client = desk.client()
    for number in range(4):
        desk.publish(f"shop/{number}")
    desk.watch(datetime.now(UTC) + timedelta(hours=3))
    assert [story(client, n) for n in range(1, 5)] == [["opened!"], *[["opened"]] * 3]
    assert rows_in_queue(client) == [1]


def test_a_button_in_the_queue_acts_on_the_whole_incident(desk):
    client = desk.client()
    desk.window(COVERED, broke(amount=0.6), drift(amount=0.6))
    csrf = re.search(r'name="csrf" value="([^"]*)"', client.get("/").text)[1]
    client.post("/actions", data={"csrf": csrf, "do": "resolve:fixed", "case": 1})
    assert [case(client, n)["status"] for n in (1, 2)] == ["resolved"] * 2
    assert rows_in_queue(client) == []
