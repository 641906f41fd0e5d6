"""Postgres's bytes for each window of 25 features, tables, TOAST and indexes included.

Simulated monitors (tests/support/fleet.py) each get hourly windows through the real intake. The
figure is the growth of all tables after the first day. A daily VACUUM stands in for autovacuum,
and gives no space back. Events are removed as if delivered.
"mixed" has drift in one window of twenty.
"""

import argparse
import json
import random
import tempfile
import time
from datetime import timedelta
from pathlib import Path

import psycopg

from tests.support.fleet import SimulatedFleet, judge_models
from tests.support.postgres import Postgres
from tests.support.site import Site

_SIZES = "SELECT relname, pg_total_relation_size(relid) FROM pg_stat_user_tables"


def table_bytes(url):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("VACUUM (TRUNCATE false)")
        return dict(connection.execute(_SIZES).fetchall())


def drifting_at_random(share):
    chance = random.Random(0)
    return lambda monitor: "drifting" if chance.random() < share else "clean"


def bytes_for_each_window(folder, url, models, monitors, days, kind_of):
    """By table."""
    names = [f"team-{number % 50}/model-{number}" for number in range(monitors)]
    site = Site(folder, database=url).set_up(1)
    fleet = SimulatedFleet(site, models, names, timedelta(hours=1))
    sizes = []
    for _ in range(days + 1):
        for _ in range(24):
            fleet.next_windows(kind_of)
            with fleet.database.writing() as connection:
                connection.exec_driver_sql("DELETE FROM outbox")
        sizes.append(table_bytes(url))
    fleet.database.close()
    windows = 24 * days * monitors
    growth = {name: round((size - sizes[0][name]) / windows) for name, size in sizes[-1].items()}
    return {"all": sum(growth.values())} | {name: size for name, size in growth.items() if size}


def idle_log_bytes_a_second(folder, url, seconds=10):
    """What a findings service with nothing to do adds to Postgres's write-ahead log."""
    site = Site(folder, database=url).set_up(1)
    position = "SELECT pg_current_wal_insert_lsn() - '0/0'"
    with psycopg.connect(url, autocommit=True) as connection, site.processes("findings"):
        while not connection.execute("SELECT 1 FROM destinations WHERE delivered > 0").fetchone():
            time.sleep(0.2)
        [before] = connection.execute(position).fetchone()
        time.sleep(seconds)
        [after] = connection.execute(position).fetchone()
    return round((after - before) / seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--monitors", type=int, default=25)
    parser.add_argument("--days", type=int, default=6)
    options = parser.parse_args()
    traffic = {"mixed": drifting_at_random(0.05), "empty": lambda monitor: "empty"}
    with tempfile.TemporaryDirectory() as folder, Postgres() as postgres:
        idle = idle_log_bytes_a_second(folder, postgres.new_database())
        print(json.dumps({"idle_log_bytes_a_second": idle}), flush=True)
        models = judge_models(Path(folder, "models"), features=25)
        for name, kind_of in traffic.items():
            size = options.monitors, options.days
            place = Path(folder, name), postgres.new_database()
            sizes = bytes_for_each_window(*place, models, *size, kind_of)
            print(json.dumps({"windows": name, "bytes_for_each": sizes}), flush=True)


if __name__ == "__main__":
    main()
