"""Verdicts that come after their monitor was stopped."""

from datetime import UTC, datetime, timedelta

import pytest

from driftseal.monitors.stopping import set_stopped
from tests.findings.desk import result
from tests.support.samples import MONITOR, policy


def set_stages(desk, stages):
    for stage in stages:
        set_stopped(desk.site.settings, MONITOR, stage)
        desk.take(desk.site.archive.newest_policy(MONITOR).document)


def opens_a_case(desk, **span):
    verdict = desk.verdict(0, result(["amount"]))
    desk.take(verdict.model_copy(update={"window": verdict.window.model_copy(update=span)}))
    return bool(desk.site.json("cases"))


@pytest.mark.parametrize(("stage", "alerts"), [("paused", True), ("retired", False)])
def test_a_whole_window_alerts_during_a_pause(desk, stage, alerts):
    desk.publish()
    set_stages(desk, [stage])
    assert opens_a_case(desk) == alerts


@pytest.mark.parametrize("stages", [["paused"], ["paused", None]])
def test_a_window_that_was_cut_short_raises_nothing(desk, stages):
    desk.publish()
    set_stages(desk, stages)
    assert not opens_a_case(desk, end=desk.verdict(0).window.start + timedelta(seconds=3))


@pytest.mark.parametrize("stages", [["paused"], ["paused", None]])
@pytest.mark.parametrize("ended_before", [True, False])
def test_a_run_alerts_if_it_ended_before_the_pause(desk, stages, ended_before):
    desk.publish(window=policy({"clock": "run"})["window"])
    before = datetime.now(UTC)
    set_stages(desk, stages)
    end = before if ended_before else datetime.now(UTC)
    assert opens_a_case(desk, start=before - timedelta(minutes=1), end=end) == ended_before
