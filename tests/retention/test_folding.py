"""Old windows fold into summaries, on simulated chains."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta
from itertools import count

import pytest
from sqlalchemy import func, select, update

from driftseal.audit.retention import folding
from driftseal.audit.retention.round import Round
from driftseal.audit.retention.settings import RetentionSettings
from driftseal.contracts.errors import Unavailable
from driftseal.findings.intake.backfill import Backfill
from driftseal.infra.database import Database, tables
from driftseal.infra.evidence import Archive, paths, sign
from driftseal.infra.evidence.deletions import newest_summary
from driftseal.infra.evidence.store import FolderStore
from tests.audit.test_tampering import problems
from tests.retention.conftest import live, row_times, stored
from tests.support.fleet import ROWS
from tests.support.samples import MONITOR

PERIODS = {"rows": "2d", "windows": "4d"}


def rows_of(fleet, table):
    with fleet.database.reading() as connection:
        return connection.scalar(select(func.count()).select_from(table))


def window_totals(site):
    status = site.status(MONITOR)
    return status["windows"], status["completeness"], status["verdicts"]


def resolve_all(fleet):
    with fleet.database.writing() as connection:
        connection.execute(update(tables.cases).values(status="resolved"))


def replace_summary(fleet, role="retention", **changes):
    summary = newest_summary(fleet.site.archive, MONITOR).document
    path = paths.summary(MONITOR, summary.number)
    fleet.site.archive.store.delete(path)
    forged = sign(summary.model_copy(update=changes), fleet.signers[role])
    fleet.site.archive.store.create(path, forged.data)


def test_old_windows_fold_and_their_chain_and_counts_still_verify(any_fleet):
    fleet = any_fleet
    site = fleet.site
    live(fleet, "ccec")
    fleet.revise(MONITOR, windows_ago=3)
    live(fleet, "cccccc")
    resolve_all(fleet)
    totals = window_totals(site)
    fleet.retain(**PERIODS)

    assert stored(site, "manifests") == stored(site, "verdicts") == [6, 7, 8, 9, 10]
    assert row_times(site) == ["20250108T00", "20250109T00", "20250110T00"]
    assert rows_of(fleet, tables.windows) == rows_of(fleet, tables.verdicts) == 5
    assert window_totals(site) == totals
    folded = newest_summary(site.archive, MONITOR).document.totals
    assert (folded.windows, folded.revisions) == (5, 1)
    assert (folded.counts.stored, folded.counts.duplicate) == (4 * ROWS, 1)
    report = site.json("verify")
    assert report["counts"].items() >= {"folded": 5, "pruned": 2, "manifests": 5}.items()
    assert report["folded_sealed_by"] == "2025-01-07T00:00:00+00:00"
    assert report["pruned_sealed_by"] == "2025-01-08T00:00:00+00:00"
    assert site.json("verify", "--store-only")["ok"]

    objects = fleet.objects()
    live(fleet, "ccc")
    fleet.retain(**PERIODS)
    assert (stored(site, "summaries"), fleet.objects()) == ([1], objects)
    assert site.json("verify")["counts"]["folded"] == 8


def test_a_late_revision_keeps_its_whole_window_until_it_is_old_too(fleet):
    live(fleet, "cccccc")
    fleet.revise(MONITOR, windows_ago=5)
    live(fleet, "cccc")
    fleet.retain(windows="4d")
    assert stored(fleet.site, "manifests") == [1, 5, 6, 7, 8, 9, 10]
    assert fleet.site.json("verify")["ok"]
    live(fleet, "c")
    fleet.retain(windows="4d")
    assert len(newest_summary(fleet.site.archive, MONITOR).document.stretches) == 1
    assert fleet.site.json("verify")["ok"]


def test_a_chain_that_ends_in_a_revision_of_an_old_window_keeps_its_head(fleet):
    live(fleet, "cccccc")
    fleet.revise(MONITOR, windows_ago=4)
    fleet.now += timedelta(days=99)
    fleet.retain(windows="4d")
    assert stored(fleet.site, "manifests")[-1] == 6
    assert fleet.site.json("verify")["counts"]["folded"]


def test_a_cases_windows_stay_until_it_is_resolved_and_then_the_stretches_join(fleet):
    site = fleet.site
    live(fleet, "cccddccccccc")
    fleet.retain(windows="1d")
    assert stored(site, "manifests") == [2, 3, 4, 10, 11]
    assert row_times(site) == ["20250104T00", "20250105T00", "20250111T00", "20250112T00"]
    assert site.json("verify")["ok"]

    resolve_all(fleet)
    live(fleet, "c")
    fleet.retain(windows="1d")
    summary = newest_summary(site.archive, MONITOR).document
    assert (len(summary.stretches), len(summary.without_rows)) == (1, 1)
    assert (stored(site, "manifests"), summary.totals.verdicts["FINDING"]) == ([11, 12], 2)
    assert site.json("verify")["ok"]


@pytest.mark.parametrize(
    "path", [paths.manifest(MONITOR, 5), paths.verdict(MONITOR, 6), paths.summary(MONITOR, 0)]
)
def test_a_deletion_that_no_summary_covers_is_a_failure(fleet, path):
    live(fleet, "c" * 10)
    fleet.retain(**PERIODS)
    fleet.site.archive.store.delete(path)
    assert path in problems(fleet.site)
    assert "is missing" in problems(fleet.site, "verify", "--store-only")


def test_retention_covers_up_no_loss_and_folds_the_rest(fleet):
    site = fleet.site
    live(fleet, "c" * 10)
    [lost] = site.manifests(MONITOR)[1].files
    site.archive.store.delete(lost.path)
    site.archive.store.delete(paths.verdict(MONITOR, 3))
    fleet.retain(**PERIODS)
    assert stored(site, "manifests") == [1, 3, 5, 6, 7, 8, 9]
    assert lost.path in problems(site) and paths.verdict(MONITOR, 3) in problems(site)
    assert "Retention met 2 problems" in site.run("status").stdout


def test_a_summary_counts_only_under_its_own_key_and_cannot_bend_the_chain(fleet):
    live(fleet, "c" * 10)
    fleet.retain(**PERIODS)
    true = newest_summary(fleet.site.archive, MONITOR).document
    [stretch] = true.stretches

    def with_stretch(**changes):
        replace_summary(fleet, stretches=[stretch.model_copy(update=changes)])
        return problems(fleet.site, "verify", "--store-only")

    assert "does not follow the manifest before it" in with_stretch(head="0" * 64)
    assert "its summary does not follow" in with_stretch(previous="0" * 64)
    assert "do not add up" in with_stretch(last=stretch.last + 1)
    assert "covers the newest window" in with_stretch(last=9)
    for_ever = true.without_rows[0].model_copy(update={"until": fleet.now + timedelta(days=999)})
    replace_summary(fleet, stretches=true.stretches, without_rows=[for_ever])
    assert "covers the newest window" in problems(fleet.site, "verify", "--store-only")
    assert "is not the one that the database holds" in problems(fleet.site)
    replace_summary(fleet, "assembler", stretches=true.stretches)
    assert "trusted retention key" in problems(fleet.site)


def test_a_revoked_keys_summary_is_kept_only_on_the_operators_word(fleet):
    site = fleet.site
    live(fleet, "c" * 10)
    fleet.retain(**PERIODS)
    key = fleet.signers["retention"].public_key.keyid
    site.json("keys", "rotate", "retention")
    site.json("keys", "revoke", key, "--yes")
    assert "was revoked" in problems(site)
    assert "--prunings" in site.run("keys", "keep", key).stdout
    assert site.json("keys", "keep", key, "--prunings")["kept"] == {"summary": 1}
    assert site.json("verify")["ok"]


class CrashingStore(FolderStore):
    """Fails after its nth write or deletion."""

    def __init__(self, root, changes):
        super().__init__(root)
        self._changes_left = changes

    def create(self, path, data):
        return self._then_maybe_crash(super().create(path, data))

    def erase(self, path):
        return self._then_maybe_crash(super().erase(path))

    def _then_maybe_crash(self, outcome):
        self._changes_left -= 1
        if not self._changes_left:
            raise Unavailable("crashed")
        return outcome


def run_round(fleet, archive=None):
    periods = RetentionSettings(retain_rows="2d", retain_windows="4d")
    with closing(Database.open(fleet.site.settings)) as database:
        current = Round(archive or Archive.open(fleet.site.settings), database, periods, fleet.now)
        list(current.steps(fleet.signers["retention"]))
    return current


def test_after_a_crash_at_any_step_all_verifies_and_the_next_round_ends_the_work(fleet):
    site = fleet.site
    live(fleet, "c" * 6)
    run_round(fleet)
    objects = fleet.objects()
    for changes in count(1):
        live(fleet, "c")
        store = CrashingStore(site.settings.home / "evidence", changes)
        try:
            run_round(fleet, Archive(store, site.archive.trust))
        except Unavailable:
            assert site.json("verify")["ok"]
            assert site.status(MONITOR)["windows"] == 6 + changes
            run_round(fleet)
            assert (fleet.objects(), rows_of(fleet, tables.windows)) == (objects, 5)
        else:
            break
    assert changes == 6  # a new summary; then rows, a verdict, a manifest and the old summary


def test_rivals_without_a_lease_count_each_window_once(any_fleet, monkeypatch):
    monkeypatch.setattr(folding, "_MOST_WINDOWS", 1)
    monkeypatch.setattr("driftseal.audit.retention.expiry._WINDOWS_AT_ONCE", 2)
    live(any_fleet, "c" * 25)
    with ThreadPoolExecutor(4) as pool:
        rounds = [pool.submit(run_round, any_fleet) for _ in range(3)]
    assert [list(each.result().report.problems) for each in rounds] == [[], [], []]
    assert any_fleet.site.json("verify")["counts"].items() >= {"folded": 20, "manifests": 5}.items()
    assert any_fleet.site.status(MONITOR)["windows"] == 25


def test_verify_holds_while_a_round_deletes_what_it_was_about_to_read(fleet, monkeypatch):
    live(fleet, "c" * 10)
    read = Archive.verdict

    def after_a_round(archive, manifest):
        monkeypatch.setattr(Archive, "verdict", read)
        run_round(fleet)
        return read(archive, manifest)

    monkeypatch.setattr(Archive, "verdict", after_a_round)
    assert fleet.site.json("verify")["counts"]["folded"] == 5


def test_locked_files_are_counted_and_go_once_the_store_lets_them(fleet, monkeypatch):
    live(fleet, "c" * 10)
    with monkeypatch.context() as locked:
        locked.setattr(FolderStore, "erase", lambda *_: False)
        assert run_round(fleet).counts["locked_files"] == 7 + 5 + 5
    assert fleet.site.json("verify")["ok"]
    assert run_round(fleet).counts["locked_files"] == 0
    assert (stored(fleet.site, "manifests"), len(row_times(fleet.site))) == ([5, 6, 7, 8, 9], 3)


def test_folded_windows_that_a_topic_brings_again_are_not_stored_again(fleet):
    first_day, *_ = live(fleet, "c" * 10)
    fleet.retain(**PERIODS)
    fleet.take(first_day)
    assert (rows_of(fleet, tables.windows), rows_of(fleet, tables.verdicts)) == (5, 5)


def test_an_empty_database_is_refilled_with_the_summary_and_every_kept_window(fleet):
    site = fleet.site
    live(fleet, "cccddccccccc")
    fleet.retain(windows="1d")
    totals = window_totals(site)
    fleet.database.close()
    for file in site.settings.home.glob("findings.sqlite*"):
        file.unlink()
    fleet.database.migrate()
    fleet.take(list(Backfill(site.archive, fleet.database).sweep(60)))
    assert window_totals(site) == totals
    assert not any("not_witnessed" in name for name in site.json("verify")["counts"])


def test_the_plan_is_what_a_round_then_deletes_and_it_changes_nothing(fleet):
    site = fleet.site
    live(fleet, "cccddccccccc")
    objects = fleet.objects()
    assert "nothing would be deleted" in site.run("retention").stdout
    site.environment["DRIFTSEAL_RETAIN_WINDOWS"] = "1d"
    [plan] = site.json("retention")["monitors"]
    assert (plan["windows"], plan["rows"], plan["kept_for_cases"]) == (7, 9 * ROWS, 2)
    assert fleet.objects() == objects and "has never run" in site.run("retention").stdout

    fleet.now += timedelta(days=2)
    fleet.retain(windows="1d")
    done = json.loads(site.run("status", "--json").stdout)["retention"]["counts"]
    assert done.items() >= {name: plan[name] for name in ("windows", "rows")}.items()
    assert "and deleted 45 rows, 7 windows and 0 cases" in site.run("status").stdout
