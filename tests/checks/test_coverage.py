from datetime import UTC, datetime

import pytest

import driftseal
from driftseal.checks.output.check import OutputCheck
from driftseal.checks.window import Window
from driftseal.contracts.windows import Attestation, Counts
from driftseal.rows.frame import Frame
from driftseal.rows.normalise import normalise
from tests.support.results import shown
from tests.support.samples import payments, policy

SEGMENTED = policy(segments={"region": ["eu", "apac"]})


def run(live, counts=None, coverage=None, **attestation):
    content = policy()
    suite = driftseal.fit(
        payments(1_000), content | {"coverage": content["coverage"] | (coverage or {})}
    ).suite
    rows = normalise(Frame.of(live), suite.policy.layout, suite.policy.columns)
    counts = Counts(**{"received": len(live), "stored": len(live)} | (counts or {}))
    attestation = Attestation(**{"completeness": "INCOMPLETE"} | attestation)
    results = shown(suite.run(Window(rows, counts, attestation, datetime.now(UTC))))
    return {result["check"]: result for result in results}


@pytest.mark.parametrize(
    ("conditions", "reason"),
    [
        ({"counts": {"lost": 100}, "lost_at_least": 100}, "only 500 of 600 rows"),
        ({"counts": {"lost": 100}, "lost_at_least": 20}, "only 500 of 520 to 600 rows"),
        ({"counts": {"received": 520, "rejected": {"undecodable": 20}}}, "only 500 of 520 rows"),
        (
            {
                "counts": {"received": 600, "rejected": {"bad_batch": 100}, "lost": 100},
                "lost_at_least": 100,
            },
            "only 500 of 600 to 700 rows",
        ),
        ({"offsets_lost": 50}, "only 500 of 500 to 550 rows"),
        ({"producers": 4, "timed_out": 1}, "1 of 4 producers"),
        (
            {"unnumbered_rows": 500, "coverage": {"accept_unattested": False}},
            "without sequence numbers",
        ),
    ],
)
def test_nothing_is_clean_without_coverage(conditions, reason):
    for result in run(payments(500, 1), **conditions).values():
        assert (result["control_status"], result["finding_status"]) == (
            "INSUFFICIENT_DATA",
            "UNKNOWN",
        )
        assert reason in result["reason"]


def test_one_killed_pod_in_500_and_some_repeats_are_no_alarm():
    results = run(
        payments(500, 1), {"received": 900, "duplicate": 400, "lost": 1}, producers=500, timed_out=1
    )
    assert {result["finding_status"] for result in results.values()} == {"NO_FINDING"}


def test_drift_is_reported_whatever_the_coverage():
    assert run(payments(500, 1, shift=1), {"lost": 5_000})["input"]["finding_status"] == "FINDING"


def test_empty_segments_and_rows_in_no_segment_show():
    live = payments(500, 1)
    report = driftseal.fit(payments(1_000), SEGMENTED).check(live)
    assert report.result("coverage")["rows_in_no_segment"] == {
        "region": (live.region == "us").sum()
    }
    assert report.result("input", "region=eu")["live_rows"] == (live.region == "eu").sum()
    assert report.result("coverage", "region=apac")["reason"] == "no rows came"
    assert report.finding_status == "UNKNOWN"


def test_a_broken_check_blinds_no_other(monkeypatch):
    monkeypatch.setattr(OutputCheck, "measure", lambda *_: 1 / 0)
    report = driftseal.fit(payments(1_000), policy()).check(payments(500, 1, shift=1))
    assert (report.result("output")["control_status"], report.finding_status) == (
        "ERROR",
        "FINDING",
    )


def test_no_segment_is_clean_when_the_window_lacks_rows():
    suite = driftseal.fit(payments(1_000), policy(segments={"region": ["eu", "us"]})).suite
    rows = normalise(Frame.of(payments(500, 1)), suite.policy.layout, suite.policy.columns)
    counts = Counts(received=500, stored=500, lost=500)
    results = suite.run(
        Window(rows, counts, Attestation(completeness="INCOMPLETE"), datetime.now(UTC))
    )
    assert [result.finding_status for result in results] == ["UNKNOWN"] * 9
