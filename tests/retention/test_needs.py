"""What retention leaves is enough for replays, bundles and the real services."""

import shutil

import pytest

from tests.audit.test_tampering import sql
from tests.findings.desk import Desk
from tests.monitors.conftest import Repository
from tests.retention.conftest import retain_in_two_days, row_times, stored
from tests.support.machine import eventually
from tests.support.samples import MONITOR, payments
from tests.support.site import Site


def hours_with_rows(site):
    return [int(time[-2:]) for time in row_times(site)]


def input_case(site):
    return next(case["id"] for case in site.json("cases", "--all") if case["check"] == "input")


def judge_next_hour(site):
    def is_next(manifest):
        return manifest.window.start.hour == 14

    with site.threads():
        with site.producer(MONITOR) as producer:
            producer.observe_batch(payments(300, 114, hour=14), time="at", output="decision")
        # An assembler that reads the log again first amends windows with their duplicates.
        [manifest] = eventually(lambda: list(filter(is_next, site.manifests(MONITOR))))
        return site.verdict(MONITOR, manifest.sequence)


def test_an_open_case_can_still_be_exported_and_replayed_whole(judged, tmp_path):
    retain_in_two_days(judged, windows="1d")
    assert stored(judged, "manifests") == [3, 4, 5, 6, 11, 12, 13]
    assert hours_with_rows(judged) == [3, 4, 5, 6, 11, 12, 13]
    assert judged.json("verify")["ok"]
    assert judged.json("replay")["counts"]["folded"] == 7

    judged.json("bundle", input_case(judged), tmp_path / "case.zip")
    assert judged.json("verify", tmp_path / "case.zip")["ok"]
    counts = judged.json("replay", tmp_path / "case.zip")["counts"]
    assert (counts["verdicts"], "pruned" in counts) == (2, False)


def test_a_resolved_case_without_rows_exports_with_the_summary_that_says_so(judged, tmp_path):
    sql(judged, "UPDATE cases SET status = 'resolved'")
    retain_in_two_days(judged, rows="1d")
    assert (len(stored(judged, "manifests")), hours_with_rows(judged)) == (14, [11, 12, 13])
    judged.json("bundle", input_case(judged), tmp_path / "case.zip")
    assert judged.json("verify", tmp_path / "case.zip")["counts"]["summaries"] == 1
    assert judged.json("replay", tmp_path / "case.zip")["counts"]["pruned"]
    assert judged.json("prune", "--older-than", "0s")["monitors"][0]["windows"] == 0


def test_a_case_whose_windows_are_folded_still_has_its_page(judged, tmp_path):
    sql(judged, "UPDATE cases SET status = 'resolved'")
    judged.json("prune", "--older-than", "0s")
    retain_in_two_days(judged, windows="1d")
    assert judged.json("verify")["ok"]
    assert (
        "rests on no window"
        in judged.run("bundle", input_case(judged), tmp_path / "case.zip").stderr
    )
    desk = Desk(judged)
    client = desk.client()
    assert client.get(f"/cases/{input_case(judged)}").status_code == 200
    assert client.get(f"/api/v1/results/{MONITOR}/5").status_code == 404
    desk.database.close()


def test_the_evaluator_judges_the_next_window_as_if_nothing_had_been_deleted(judged, tmp_path):
    shutil.copytree(judged.settings.home, tmp_path / "twin/home")
    twin = Site(tmp_path / "twin", topic_prefix=judged.settings.topic_prefix).connect()
    retain_in_two_days(judged, windows="1d")
    verdict = judge_next_hour(judged)
    expected = judge_next_hour(twin)
    assert verdict.follows and verdict.pooled_since.hour == 11
    assert (verdict.follows, verdict.pooled_since) == (expected.follows, expected.pooled_since)
    assert [(each.rows, each.effects) for each in verdict.results] == [
        (each.rows, each.effects) for each in expected.results
    ]


@pytest.mark.parametrize("log", ["whole", "trimmed"])
def test_an_assembler_without_its_checkpoint_continues_the_folded_chain(judged, log):
    retain_in_two_days(judged, windows="1d")
    kept = stored(judged, "manifests")
    shutil.rmtree(judged.settings.home / "evidence/partitions/0/checkpoints")
    if log == "trimmed":
        judged.log.delete_before(judged.log.topics.envelopes, 0, 2**40)
    assert judge_next_hour(judged).follows.sequence >= 13
    assert stored(judged, "manifests")[: len(kept)] == kept
    assert judged.json("verify", "--store-only")["ok"]


def test_a_learning_monitor_keeps_enough_to_be_accepted(site):
    repository = Repository(site)
    start = f'monitor = "{MONITOR}"\nlearn = "2h"\nnumeric = ["amount"]\nclock = "event"\n'
    repository.write(start + 'window = "1h"\npolicy.window.late_limit = "0s"')
    repository.apply()
    with site.threads():
        repository.send_hours(range(8))
    retain_in_two_days(site, windows="1d")
    assert hours_with_rows(site) == [3, 4, 5, 6, 7]
    assert site.json("accept", MONITOR)["reference_rows"] == 1_500
