from tests.audit.test_tampering import sql
from tests.support.samples import MONITOR


def hours_kept(site):
    return [int(path.name[9:11]) for path in sorted(site.evidence.glob("monitors/*/rows/*"))]


def test_pruning_keeps_young_and_amendable_windows_and_those_of_open_cases(audited):
    assert audited.json("prune", "--older-than", "1d")["monitors"][0]["windows"] == 0
    [planned] = audited.json("prune", "--older-than", "0s", "--dry-run")["monitors"]
    assert hours_kept(audited) == [2, 3, 4, 5, 6]
    assert audited.json("prune", "--older-than", "0s")["monitors"] == [planned]
    assert planned == {"monitor": MONITOR, "windows": 2, "files": 2, "kept_for_cases": 1}
    assert hours_kept(audited) == [4, 5, 6]

    sql(audited, "UPDATE cases SET status = 'resolved'")
    audited.json("prune", "--older-than", "0s")
    assert hours_kept(audited) == [5, 6]
    assert audited.json("verify")["counts"]["pruned"] == audited.json("replay")["counts"]["pruned"] == 5


def test_pruning_sweeps_what_a_crash_left_and_waits_for_the_database(audited):
    (audited.evidence / "monitors/fraud+checkout/rows/20260301T000000-left.parquet").write_bytes(b"rows")
    sql(audited, "DELETE FROM verdicts WHERE sequence = 3")
    audited.json("prune", "--older-than", "0s")
    assert hours_kept(audited) == [3, 4, 5, 6]


def test_pruning_does_not_cover_up_a_loss(audited):
    min(audited.evidence.glob("monitors/*/rows/*")).unlink()
    outcome = audited.run("prune", "--older-than", "0s")
    assert (outcome.exit_code, "is missing from the store" in outcome.stderr) == (1, True)
    assert (hours_kept(audited), audited.run("verify").exit_code) == ([3, 4, 5, 6], 1)
