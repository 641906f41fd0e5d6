"""A simulated year of 500 monitors under retention, on Postgres and a folder in memory.

Simulated (tests/support/fleet.py): the clock, and the assembler and evaluator, whose windows are
copies of ones with 25 features that the real services judged. Each has a Parquet file of 5 rows.
One in twenty drifts. Nobody resolves a case or takes an event, which leaves retention the most.

Real: signing, the store, intake with its cases and trends, the retention service's rounds, and
`driftseal verify`, which is timed on a sample of the monitors.

So that the year fits in three minutes, a window lasts 28 days. A round runs every 28 days, in a
process of its own beside intake. Rows are kept for 28 days, windows for 56 and history for 84.
Fewer monitors allow shorter windows.

The database still creeps up in the first years. Each check and segment that has had a finding keeps
one track in its monitor's row, and Postgres keeps the pages of each table's fullest moment.
"""

import argparse
import json
import multiprocessing
import tempfile
import time
from datetime import timedelta
from pathlib import Path

from tests.benchmarks.storage import drifting_at_random, table_bytes
from tests.support.fleet import BEGINNING, SimulatedFleet, judge_models
from tests.support.postgres import Postgres
from tests.support.site import Site

_ROUND_DAYS = 28
_PERIODS = {"rows": "28d", "windows": "56d", "history": "84d"}


def _run_round(fleet):
    fleet.database.engine.dispose(close=False)  # those connections are the parent's
    fleet.retain(**_PERIODS)


def simulate_year(folder, url, models, monitors, window_days, verified):
    """Yields the figures after each round, and the windows that came beside it."""
    names = [f"team-{number % 50}/model-{number}" for number in range(monitors)]
    site = Site(folder, database=url).set_up(1)
    fleet = SimulatedFleet(site, models, names, timedelta(days=window_days))
    kind_of = drifting_at_random(0.05)
    for _ in range(365 // _ROUND_DAYS):
        service = multiprocessing.get_context("fork").Process(target=_run_round, args=[fleet])
        service.start()
        for _ in range(_ROUND_DAYS // window_days):
            fleet.next_windows(kind_of)
        service.join()
        assert service.exitcode == 0
        started = time.process_time()
        reports = [site.json("verify", "--monitor", name)["counts"] for name in names[:verified]]
        seconds = time.process_time() - started
        yield {
            "day": (fleet.now - BEGINNING).days,
            "database_kb": sum(table_bytes(url).values()) // 1_000,
            "objects": fleet.objects(),
            "verify_cpu_ms_a_monitor": round(1_000 * seconds / len(reports), 1),
            "verified_windows": sum(counts["manifests"] for counts in reports),
            "folded_windows": sum(counts.get("folded", 0) for counts in reports),
        }
    fleet.database.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--monitors", type=int, default=500)
    parser.add_argument("--window-days", type=int, default=28, choices=[1, 2, 4, 7, 14, 28])
    parser.add_argument("--verified", type=int, default=20, help="monitors to time `verify` on")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder, Postgres() as postgres:
        url = f"{postgres.new_database()}?options=-csynchronous_commit%3Doff"
        models = judge_models(Path(folder, "models"), features=25)
        for figures in simulate_year(folder, url, models, **vars(options)):
            print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    main()
