import json

import pytest

from driftseal.infra.evidence import paths
from tests.audit.test_keys import send
from tests.audit.test_tampering import sql
from tests.support.samples import MONITOR, payments, policy


def hours_kept(site):
    return [int(path.name[9:11]) for path in sorted(site.evidence.glob("monitors/*/rows/*"))]


def test_pruning_keeps_young_and_amendable_windows_and_those_of_open_cases(audited):
    assert audited.json("prune", "--older-than", "1d")["monitors"][0]["windows"] == 0
    [planned] = audited.json("prune", "--older-than", "0s", "--dry-run")["monitors"]
    assert hours_kept(audited) == [2, 3, 4, 5, 6]
    assert audited.json("prune", "--older-than", "0s")["monitors"] == [planned]
    assert planned == {
        "monitor": MONITOR,
        "windows": 2,
        "files": 2,
        "kept_for_cases": 1,
        "locked_files": 0,
    }
    assert hours_kept(audited) == [4, 5, 6]

    sql(audited, "UPDATE cases SET status = 'resolved'")
    audited.json("prune", "--older-than", "0s")
    assert hours_kept(audited) == [5, 6]
    assert (
        audited.json("verify")["counts"]["pruned"]
        == audited.json("replay")["counts"]["pruned"]
        == 5
    )


def test_pruning_sweeps_what_a_crash_left_and_waits_for_the_database(audited):
    (audited.evidence / "monitors/fraud+checkout/rows/20260301T000000-left.parquet").write_bytes(
        b"rows"
    )
    sql(audited, "DELETE FROM verdicts WHERE sequence = 3")
    audited.json("prune", "--older-than", "0s")
    assert hours_kept(audited) == [3, 4, 5, 6]


def test_pruning_does_not_cover_up_a_loss(audited):
    min(audited.evidence.glob("monitors/*/rows/*")).unlink()
    outcome = audited.run("prune", "--older-than", "0s")
    assert (outcome.exit_code, "is missing from the store" in outcome.stderr) == (1, True)
    assert (hours_kept(audited), audited.run("verify").exit_code) == ([3, 4, 5, 6], 1)


@pytest.mark.parametrize("path", [paths.manifest(MONITOR, 3), paths.verdict(MONITOR, 2)])
def test_pruning_leaves_a_broken_chain_alone(audited, path):
    (audited.evidence / path).unlink()
    outcome = audited.run("prune", "--older-than", "0s")
    assert (outcome.exit_code, path in outcome.stderr, hours_kept(audited)) == (
        1,
        True,
        [2, 3, 4, 5, 6],
    )


def test_pruning_keeps_an_open_cases_earlier_runs_and_findings_that_may_yet_open_one(audited):
    tracks = [{"segment": "all", "check": "output", "suspects": ["2026-03-01T02:00:00Z"]}]
    latest_run = "(SELECT window_start, window_end FROM windows WHERE sequence = 6)"
    sql(
        audited,
        f"UPDATE cases SET (since, until) = {latest_run}",
        f"UPDATE monitors SET tracks = '{json.dumps(tracks)}'",
    )
    audited.json("prune", "--older-than", "0s")
    assert hours_kept(audited) == [2, 4, 5, 6]


def test_pruning_keeps_windows_that_an_earlier_policys_late_limit_holds_open(site):
    with site.threads():
        for version, late_limit, hours, sent in ((1, "1d", [0], 100), (2, "1h", [1, 2, 3, 4], 500)):
            site.publish(payments(500), policy({"late_limit": late_limit}, version=version))
            send(site, *(payments(100, hour + 10, hour=hour) for hour in hours))
            site.settled(MONITOR, sent)
        site.json("prune", "--older-than", "0s")
        send(site, payments(10, 99, hour=1))
        site.settled(MONITOR, 510)
    amended = site.manifests(MONITOR)[-1]
    assert (amended.window.revision, amended.counts.stored) == (1, 110)
