"""The life of a case, as the API shows it."""

from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import select

from driftseal.contracts.errors import BadPolicy
from driftseal.contracts.time import now
from driftseal.contracts.windows import Counts
from driftseal.findings.intake import Intake
from driftseal.findings.intake.records import RefusedRecord
from driftseal.infra.database import tables
from driftseal.infra.evidence.documents import Account, Tally
from tests.findings.desk import SEVERITY, act, case, result, story
from tests.support.machine import eventually
from tests.support.results import unmeasured
from tests.support.samples import HOUR, MONITOR

GAP = {"check": "coverage", "segment": "all"} | unmeasured("INSUFFICIENT_DATA", "no rows came")


@pytest.fixture
def client(desk):
    return desk.client()


def later(**span):
    return datetime.now(UTC) + timedelta(**span)


def test_severity_follows_the_largest_effect_and_only_a_rise_alerts_again(desk, client):
    seen = []
    for effect in (0.05, 0.1, 0.3, 0.12, 0.3, 0.5):
        desk.window(result(["amount"], effect))
        seen.append(case(client)["severity"])
    assert seen == ["low", "medium", "high", "high", "high", "critical"]
    assert story(client) == ["opened!"] + ["worsened!"] * 3
    assert case(client)["windows"] == 6


def test_a_policy_without_severity_works_and_one_out_of_order_is_refused(desk, client):
    desk.publish(severity=None)
    desk.window(result(["amount"], 0.9), GAP)
    assert [found["severity"] for found in desk.site.json("cases")] == ["medium", "medium"]
    with pytest.raises(BadPolicy, match="must rise"):
        desk.publish("other", severity=SEVERITY | {"high": 0.9})


def test_condition_and_status_move_apart_and_a_recurrence_reopens(desk, client):
    desk.window(result(["amount"]))
    act(client, 1, "claim")
    desk.window(result())
    assert (case(client)["condition"], case(client)["status"]) == ("recovered", "claimed")
    assert act(client, 1, "resolve", resolution="fixed").json()["resolution"] == "fixed"
    desk.window(result(["amount"], 0.05))
    assert (
        case(client).items()
        >= {"status": "new", "assignee": None, "severity": "low", "windows": 1}.items()
    )
    assert story(client) == ["opened!", "claimed", "recovered", "resolved", "recurred!"]


def test_a_resolved_case_stays_so_while_the_same_drift_goes_on_but_not_when_it_worsens(
    desk, client
):
    desk.window(result(["amount"]))
    act(client, 1, "resolve", resolution="expected")
    desk.window(result(["amount"]))
    assert desk.site.json("cases") == []
    desk.window(result(["amount"], 0.3))
    assert case(client)["status"] == "new"


def test_a_snooze_outlasts_flapping_and_ends_on_expiry(desk, client):
    desk.window(result(["amount"]))
    act(client, 1, "claim")
    act(client, 1, "snooze", hours=2)
    desk.window(result())
    desk.window(result(["amount"]))
    desk.watch(later(hours=1))
    assert case(client)["status"] == "snoozed"
    desk.watch(later(hours=3))
    assert (case(client)["status"], case(client)["assignee"]) == ("claimed", "first")
    assert story(client)[2:] == ["snoozed", "recovered", "recurred", "woke!"]


@pytest.mark.parametrize(("before", "after"), [(0.24, 0.25), (0.5, 0.8)])
def test_a_snooze_ends_when_severity_rises_or_the_effect_grows_by_half(desk, client, before, after):
    desk.window(result(["amount"], before))
    act(client, 1, "snooze", hours=24)
    desk.window(result(["amount"], after))
    assert story(client) == ["opened!", "snoozed", "worsened!"]
    assert case(client)["status"] == "new"


def test_the_same_drift_in_many_segments_alerts_once_and_other_drift_alerts_too(desk, client):
    def window(**drifting):
        desk.window(
            *(result(*drifting.get(name, ()), segment=name) for name in ("all", "a", "b", "c", "d"))
        )

    def alerts():
        return {
            c["segment"]: "".join(story(client, c["id"])).count("!")
            for c in desk.site.json("cases", "--all")
        }

    same = {"all": (["amount"], 0.15), "a": (["amount"], 0.2), "b": (["amount"], 0.15)}
    window(**same)
    window(**same, c=(["amount"], 0.15), d=(["items"], 0.15))
    assert alerts() == {"all": 0, "a": 1, "b": 0, "c": 0, "d": 1}
    window(b=(["amount"], 0.15), c=(["amount"], 0.15))  # the case that spoke for them is over
    assert alerts() == {"all": 0, "a": 1, "b": 1, "c": 0, "d": 1}


PUT_ASIDE = [{"action": "snooze", "hours": 24}, {"action": "resolve", "resolution": "expected"}]


@pytest.mark.parametrize("action", PUT_ASIDE)
def test_a_case_that_was_put_aside_mutes_no_other_segment(desk, client, action):
    desk.window(result(["amount"], segment="a"))
    act(client, 1, **action)
    desk.window(*(result(["amount"], segment=name) for name in "abc"))
    assert [story(client, number) for number in (2, 3)] == [["opened!"], ["opened"]]


@pytest.mark.parametrize("action", PUT_ASIDE)
def test_a_case_that_was_put_aside_mutes_no_other_feature(desk, client, action):
    desk.window(result(["amount"]))
    act(client, 1, **action)
    desk.window(result(["items"]))
    assert (case(client)["status"], story(client)[-1]) == ("new", "worsened!")


def test_snoozes_that_run_out_alert_once_though_the_case_that_led_them_is_resolved(desk, client):
    desk.window(*(result(["amount"], segment=name) for name in "abc"))
    act(client, 1, "resolve", resolution="expected")
    for number in (2, 3):
        act(client, number, "snooze", hours=1)
    desk.watch(later(hours=2))
    assert [story(client, number)[-1] for number in (2, 3)] == ["woke!", "woke"]


@pytest.mark.parametrize(("resolution", "after"), [("fixed", "new"), ("expected", "resolved")])
def test_drift_that_outlasts_its_fix_reopens_the_case(desk, client, resolution, after):
    def status_after(window):
        desk.take(desk.verdict(window, result(["amount"]), start=start))
        return case(client)["status"]

    start = int(later(minutes=-90).timestamp()) * HOUR // 3_600
    status_after(0)
    act(client, 1, "resolve", resolution=resolution)
    assert [status_after(1), status_after(2)] == [
        "resolved",
        after,
    ]  # the first holds rows from before the fix


def test_a_gap_in_coverage_is_a_case_of_its_own_and_mutes_no_drift(desk, client):
    desk.window(GAP, result(["amount"]))
    desk.window(GAP, result() | unmeasured("INSUFFICIENT_DATA", "no rows came"))
    found = [
        (c["check"], c["condition"], c["severity"], story(client, c["id"]))
        for c in desk.site.json("cases")
    ]
    assert found == [
        ("input", "drifting", "medium", ["opened!"]),
        ("coverage", "unmeasured", "low", ["opened"]),  # they began together, so one alert tells
    ]


def test_a_case_ends_when_the_policy_drops_its_segment_but_not_when_evaluation_fails(desk, client):
    desk.window(result(), result(["amount"], segment="region=eu"))
    desk.window(GAP | unmeasured("ERROR", "evaluation failed"))
    assert case(client)["condition"] == "drifting"
    desk.window(result(check="coverage"), result())
    assert case(client)["condition"] == "recovered"


def test_only_its_holder_or_an_admin_moves_a_claimed_case(desk, client):
    desk.window(result(["amount"]))
    other = desk.client("second")
    admin = desk.client("third", "admin")
    assert [act(client, 1, "claim").status_code for _ in range(2)] == [200, 200]
    assert act(other, 1, "resolve", resolution="fixed").json() == {
        "detail": "case 1 is claimed by first"
    }
    assert act(other, 1, "comment", note="seen").status_code == 200
    assert [act(admin, 1, action).status_code for action in ("claim", "release", "claim")] == [
        409,
        200,
        200,
    ]
    assert act(admin, 1, "resolve").status_code == 422  # it needs a reason
    assert story(client) == ["opened!", "claimed", "commented", "released", "claimed"]


def test_traffic_without_a_policy_is_a_case_until_one_is_published(desk, client):
    account = Account(
        counts=Counts(received=7, rejected={"no_policy": 7}),
        open=0,
        policy=None,
        last_rejected_offsets={},
    )
    desk.take(Tally(partition=0, offset=7, accounts={MONITOR: account}))
    assert case(client)["summary"].startswith("7 responses came")
    assert "policy publish" in client.get("/cases/1").text
    desk.publish()
    desk.take(Tally(partition=0, offset=8, accounts={MONITOR: account}))
    assert story(client) == ["opened!", "recovered"]


def test_a_bad_signature_recovers_after_a_calm_hour_and_the_next_reopens_it(desk, client):
    def forged(offset):
        with desk.database.writing() as connection:
            Intake(connection, desk.site.archive, later()).refuse(
                RefusedRecord("windows", 0, offset, "claimed", "not signed")
            )

    forged(1)
    act(client, 1, "resolve", resolution="fixed")
    forged(1)
    assert case(client)["status"] == "resolved"
    forged(2)
    desk.watch(later(minutes=59))
    assert (case(client)["monitor"], case(client)["condition"]) == ("", "unmeasured")
    desk.watch(later(minutes=61))
    assert story(client) == ["opened!", "resolved", "recurred!", "recovered"]
    assert client.get("/cases/1").status_code == 200


def test_a_monitor_whose_results_stop_is_no_longer_clean(desk, client):
    desk.take(desk.verdict(0, result(), start=(now() // HOUR - 1) * HOUR))
    assert client.get("/api/v1/monitors").json()["items"][0]["state"] == "clean"
    desk.watch(later(hours=2))
    assert client.get("/api/v1/monitors").json()["items"][0]["state"] == "unmeasured"


@pytest.mark.slow
def test_results_that_wait_in_the_log_after_a_restart_are_not_overdue(desk):
    desk.window(result())  # long ago, so the next is due
    with closing(desk.site.log.reader("findings", [desk.site.log.topics.results])) as rival:
        rival.poll(0)  # holds the partitions, as a member that was killed does for a while
        with desk.site.threads("findings"):
            eventually(
                lambda: desk.scalar(select(tables.leases.c.name))
            )  # a heartbeat: the clock was looked at
            assert desk.site.json("cases") == []
            rival.close()
            assert eventually(lambda: desk.site.json("cases"))[0]["check"] == "overdue"


def test_a_result_that_cannot_be_put_into_words_still_opens_its_case(desk, client):
    desk.window(result(["amount"]) | {"charts": {"amount": {"reference": [1], "live": [1]}}})
    assert case(client)["summary"] == "amount drifted."


def test_a_monitor_is_not_clean_once_late_rows_bring_a_finding_to_its_newest_window(desk, client):
    alarm = {
        "false_case_every": "90d",
        "window_alpha": 0.05,
        "severe_effect": 0.9,
        "clean_windows_to_recover": 1,
    }
    desk.publish(alarm=alarm)
    desk.window(result())
    amended = desk.verdict(0, result(["amount"]))
    desk.take(
        amended.model_copy(
            update={"sequence": 1, "window": amended.window.model_copy(update={"revision": 1})}
        )
    )
    assert desk.site.json("cases") == []  # one mild finding opens none
    assert client.get("/api/v1/monitors").json()["items"][0]["state"] == "drifting"


@pytest.mark.parametrize("status", ["ERROR", "INSUFFICIENT_DATA"])
def test_a_resolved_case_whose_check_goes_blind_reopens_as_a_gap(desk, client, status):
    def listed():
        return [(found["condition"], found["status"]) for found in desk.site.json("cases")]

    blind = result() | unmeasured(status, "the column is absent")
    desk.window(result(["amount"]))
    desk.window(blind)
    assert listed() == [("drifting", "new")]
    act(client, 1, "resolve", resolution="expected")
    desk.window(blind)
    desk.window(blind)
    assert listed() == [("unmeasured", "new")]
    desk.window(result())
    assert story(client) == ["opened!", "worsened!", "resolved", "worsened!", "recovered"]


def test_a_gap_in_coverage_does_not_reopen_a_resolved_case(desk, client):
    desk.window(result(["amount"]))
    act(client, 1, "resolve", resolution="expected")
    desk.window(GAP, result() | unmeasured("INSUFFICIENT_DATA", "no rows came"))
    assert [found["check"] for found in desk.site.json("cases")] == ["coverage"]


def test_a_segment_that_is_worse_than_its_lead_raises_the_incident_and_alerts(desk, client):
    desk.window(result(["amount"], 0.12), result(segment="region=eu"))
    desk.window(result(["amount"], 0.12), result(["amount"], 0.9, segment="region=eu"))
    assert (story(client, 1), story(client, 2)) == (["opened!", "worsened!"], ["opened"])
    assert case(client, 1)["severity"] == "critical"


def test_a_window_that_could_not_be_evaluated_ends_no_case(desk, client):
    desk.window(result(["amount"]), result(check="output"))
    desk.window(GAP | unmeasured("ERROR", "evaluation failed"))
    assert case(client)["condition"] == "drifting"
