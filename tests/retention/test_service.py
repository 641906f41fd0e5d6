"""The service as an operator sets it up, and the storage goals in short."""

from datetime import timedelta

import httpx2
import pytest

from driftseal.contracts.errors import BadInput
from tests.benchmarks.retention import simulate_year
from tests.benchmarks.storage import bytes_for_each_window, drifting_at_random
from tests.retention.conftest import live, stored
from tests.support.machine import eventually, free_port, is_listening


def test_it_runs_by_itself_and_shows_when_it_did(fleet):
    site = fleet.site
    live(fleet, "c" * 10)
    port = free_port()
    site.environment |= {"DRIFTSEAL_RETAIN_WINDOWS": "30d", "DRIFTSEAL_METRICS_PORT": str(port)}
    assert "no round has ended yet" in site.run("status").stdout
    with site.spawn("up") as process:
        try:
            eventually(lambda: "retention" in site.json("status") and is_listening(port))
            metrics = httpx2.get(f"http://127.0.0.1:{port}/metrics").text
        finally:
            process.terminate()
    assert "\ndriftseal_retention_run_timestamp_seconds 1" in metrics
    assert "\ndriftseal_retention_problems 0" in metrics
    assert stored(site, "manifests") == [8, 9]
    assert "8 windows were deleted by retention" in site.run("verify").stdout


def test_nothing_is_deleted_by_default(fleet):
    live(fleet, "c" * 10)
    objects = fleet.objects()
    fleet.now += timedelta(days=10_000)
    fleet.retain()
    assert fleet.objects() == objects


@pytest.mark.parametrize(
    "variables, error",
    [
        ({"ROWS": "soon"}, "DRIFTSEAL_RETAIN_ROWS: 'soon' is not a duration"),
        ({"WINDOWS": "30"}, 'needs a unit, such as "30d"'),
        ({"WINDOWS": "6m"}, '"6m" is six minutes'),
        ({"WINDOWS": "0d"}, 'at least "1d"'),
        ({"ROWS": "9d", "WINDOWS": "2d"}, "at least as long as DRIFTSEAL_RETAIN_ROWS"),
        ({"WINDOWS": "9d", "HISTORY": "2d"}, "at least as long as DRIFTSEAL_RETAIN_WINDOWS"),
        ({"ROWS": "9d", "HISTORY": "2d"}, "at least as long as DRIFTSEAL_RETAIN_ROWS"),
        ({"EVERY": "0s"}, 'DRIFTSEAL_RETAIN_EVERY: it must be at least "1m"'),
    ],
)
def test_a_bad_setting_is_named(site, variables, error):
    site.environment |= {f"DRIFTSEAL_RETAIN_{name}": value for name, value in variables.items()}
    outcome = site.run("retention")
    assert outcome.exit_code == 2 and error in outcome.stderr
    assert error in site.run("status").stdout


def test_it_does_not_start_without_a_key_of_its_own(site, monkeypatch):
    monkeypatch.setenv("DRIFTSEAL_RETAIN_ROWS", "30d")
    with pytest.raises(BadInput, match="keys rotate retention"), site.threads("retention") as run:
        run.wait()


def test_the_plan_says_when_nothing_would_go_and_names_a_misspelt_variable(fleet):
    live(fleet, "ccc")
    fleet.site.environment |= {"DRIFTSEAL_RETAIN_ROWS": "900d", "DRIFTSEAL_RETAIN_WINDOW": "9d"}
    outcome = fleet.site.run("retention")
    assert outcome.stdout.startswith("Nothing would be deleted now.\nA window's age counts from")
    assert outcome.stderr.startswith("DRIFTSEAL_RETAIN_WINDOW is not a setting")


def test_a_round_logs_in_words_and_one_window_is_singular(fleet, caplog):
    caplog.set_level("INFO", "driftseal")
    live(fleet, "ccc")
    fleet.now += timedelta(days=9)
    fleet.retain(windows="1d")
    assert "rows, 1 window and 0 cases" in caplog.text
    assert "1 window was deleted by retention" in fleet.site.run("verify").stdout


def test_a_missing_key_is_named_before_the_service_starts(site):
    site.environment["DRIFTSEAL_RETAIN_ROWS"] = "30d"
    assert "keys rotate retention" in site.run("retention").stderr
    assert "keys rotate retention" in site.run("status").stdout

    site.json("keys", "rotate", "retention")
    assert not site.run("retention").stderr
    path = site.settings.home / "keys/retention.pem"
    path.unlink()
    cause = f"{path}: the private retention key is not at that path"
    assert cause in site.run("retention").stderr
    assert cause in site.run("status").stdout


def test_one_replica_works_at_a_time_and_another_takes_over_from_a_dead_one(any_fleet):
    fleet = any_fleet
    live(fleet, "c" * 10)
    dying = fleet.service(windows="4d")
    dying.turn()
    other = fleet.service(windows="4d")
    other.turn()
    assert dying.is_at_work and not other.is_at_work

    fleet.now += timedelta(minutes=6)
    fleet.retain(windows="4d")
    finished = fleet.site.json("status")["retention"]["finished_at"]
    fleet.now += timedelta(hours=5)
    fleet.retain(windows="4d")
    assert fleet.site.json("status")["retention"]["finished_at"] == finished
    dying.turn()
    assert not dying.is_at_work


def test_a_window_of_25_features_takes_under_2_kb_of_postgres(tmp_path, postgres, models):
    kinds = drifting_at_random(0.05)
    sizes = bytes_for_each_window(tmp_path, postgres.new_database(), models, 8, 3, kinds)
    assert sizes["all"] <= 2_000, sizes


def test_a_simulated_year_levels_off(tmp_path, postgres, models):
    url = postgres.new_database()
    figures = list(simulate_year(tmp_path, url, models, monitors=3, window_days=14, verified=3))
    middle = figures[6]
    end = figures[-1]
    assert end["folded_windows"] > 2 * middle["folded_windows"]
    for name in ("database_kb", "objects", "verified_windows"):
        assert end[name] <= 1.2 * middle[name], figures
