"""Old event times, late revisions and wrong clocks delete nothing that must stay."""

from datetime import UTC, datetime, timedelta

import pytest

from driftseal.contracts.errors import Unavailable
from driftseal.evaluator.stored_past import StoredPast
from driftseal.infra.evidence import paths
from tests.retention.conftest import live, stored
from tests.support.samples import MONITOR

YEAR = timedelta(days=365)


def test_history_that_was_sent_late_is_as_old_as_its_seals(fleet):
    fleet.backlog = YEAR
    live(fleet, "cdd" + "c" * 12 + "dd")
    fleet.retain(windows="20d", history="20d")
    assert len(stored(fleet.site, "manifests")) == 17

    fleet.now += timedelta(days=1)
    fleet.retain(windows="2d", history="20d")
    assert stored(fleet.site, "manifests") == [0, 1, 2, 14, 15, 16]  # both runs of the open case

    fleet.now += timedelta(days=10)
    fleet.retain(windows="2d", history="20d")
    assert stored(fleet.site, "manifests") == [14, 15, 16]
    assert fleet.site.json("verify")["ok"]


def test_a_lost_manifest_does_not_make_a_cases_earlier_run_seem_old(fleet):
    live(fleet, "cdd" + "c" * 12 + "dd")
    fleet.site.archive.store.delete(paths.manifest(MONITOR, 8))
    fleet.retain(windows="2d", history="20d")
    assert stored(fleet.site, "manifests") == [0, 1, 2, 14, 15, 16]


def test_an_old_windows_revision_among_the_newest_leaves_their_rows_in_reach(hourly_fleet):
    """The evaluator finds the rows that wait in a pool by walking back along the chain."""
    fleet = hourly_fleet
    live(fleet, "c" * 6)
    fleet.revise(MONITOR, windows_ago=4)
    live(fleet, "c")
    fleet.now += timedelta(days=2)
    fleet.retain(windows="1d")

    archive = fleet.site.archive
    waiting, newest = (archive.manifest(MONITOR, sequence).document for sequence in (5, 7))
    pool = StoredPast(archive, newest, None).rows_since(waiting.window.start)
    assert [rows.num_rows for rows in pool] == [waiting.counts.stored]
    assert fleet.site.json("verify")["counts"]["folded"] == 3


def test_a_clock_that_is_ahead_of_the_databases_deletes_nothing(postgres_fleet):
    fleet = postgres_fleet
    fleet.now = datetime.now(UTC) - timedelta(days=5)
    live(fleet, "c" * 5)
    objects = fleet.objects()
    fleet.now += YEAR
    with pytest.raises(Unavailable, match="nothing is deleted until they agree"):
        fleet.retain(windows="30d")
    assert fleet.objects() == objects


def test_rounds_go_on_once_a_wrong_clock_is_put_back(fleet):
    fleet.now += YEAR
    fleet.retain(windows="4d")
    fleet.now -= YEAR
    live(fleet, "c" * 10)
    fleet.retain(windows="4d")
    assert stored(fleet.site, "manifests") == [5, 6, 7, 8, 9]
