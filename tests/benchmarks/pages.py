"""The queue, case and fleet pages, with 5,000 monitors, 5 million results and 50,000 cases in
Postgres, and the page of a monitor with 200 features and a year of hourly windows.

The rows are simulated, and written in order of time. Each monitor has 100 hourly windows of 10
results, and 10 cases. The monitors whose case pages are opened also have a published policy, and a
newest window that was really measured on 25 features and signed, since the page verifies what it
shows. Times are over HTTP, to `driftseal serve findings`.
"""

import argparse
import json
import random
import subprocess
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

import httpx2
import numpy as np
from sqlalchemy import func, select, text, update

from driftseal.infra.database import Database, tables
from driftseal.infra.database.sealed import PATHS
from tests.benchmarks.pages_year import ADDRESSES, fill_a_year
from tests.benchmarks.sealed import Sealer
from tests.support.machine import eventually, is_listening
from tests.support.postgres import Postgres
from tests.support.site import Site

WINDOWS, OPENED = 100, 10
SEGMENTS = ["all", *(f"region={name}" for name in "abcd")]
END = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)


def _fill(connection, monitors):
    connection.execute(text("SET maintenance_work_mem = '512MB'; SET work_mem = '256MB'"))
    values = {"last": monitors - 1, "windows": WINDOWS, "segments": SEGMENTS, "end": END}
    for statement in Path(__file__).with_suffix(".sql").read_text().split(";"):
        connection.execute(text(statement), values)
    connection.execute(text("ANALYZE"))


def _sign_newest(site, connection, monitors):
    sealer = Sealer(site, ["region"])
    for monitor in monitors:
        sealer.policy(monitor)
        signed = sealer.window(monitor, WINDOWS - 1, END, drifts=True)
        for table, each in zip((tables.windows, tables.verdicts), signed, strict=True):
            site.archive.put(PATHS[type(each.document)](monitor, WINDOWS - 1), each)
            connection.execute(
                update(table).filter_by(monitor=monitor, sequence=WINDOWS - 1),
                {"digest": each.digest},
            )


def _time(client, requests, addresses):
    def milliseconds(address):
        started = time.perf_counter()
        client.get(address).raise_for_status()
        return 1_000 * (time.perf_counter() - started)

    milliseconds(addresses[0])  # compiles the template
    times = [milliseconds(addresses[n % len(addresses)]) for n in range(requests)]
    return {f"p{rank}_ms": round(float(np.percentile(times, rank)), 1) for rank in (50, 95)}


def measure(site, monitors, days, requests):
    opened = [f"team-{n % 50}/model-{n}" for n in random.Random(0).sample(range(monitors), OPENED)]
    with Database.open(site.settings).writing() as connection:
        _fill(connection, monitors)
        _sign_newest(site, connection, opened)
        sizes = {
            name: connection.scalar(select(func.count()).select_from(getattr(tables, name)))
            for name in ("monitors", "results", "cases")
        }
        cases = connection.scalars(
            text("SELECT id FROM cases WHERE monitor = ANY(:names)"), {"names": opened}
        ).all()
    sizes |= fill_a_year(site, days, END)
    token, port = (
        site.json("token", "create", "person-1", "--role", "investigator")["token"],
        site.environment["DRIFTSEAL_PORT"],
    )
    with (
        site.spawn("serve", "findings", stderr=subprocess.DEVNULL) as service,
        httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=60) as client,
    ):
        try:
            eventually(lambda: is_listening(int(port)))
            client.get(client.post("/sign-in", data={"token": token}).headers["location"])
            deep = client.get("/api/v1/cases?severity=low&limit=500").json()["next"] or ""
            filters = [
                "",
                "view=mine",
                "view=all",
                "severity=high&check=input",
                "team=team-7",
                "monitor=team-3/*",
                f"cursor={deep}",
            ]
            pages = {
                "queue": [f"/?{query}" for query in filters],
                "queue_search": ["/?q=x17", "/?q=model-4321", "/?q=nothing"],
                "case": [f"/cases/{number}" for number in cases],
                "window": [f"/windows/{name}?window={WINDOWS - 1}" for name in opened],
                "fleet": ["/fleet", "/fleet?range=7d", "/fleet?state=clean", "/fleet?q=team-3"],
                **ADDRESSES,
            }
            return sizes | {name: _time(client, requests, own) for name, own in pages.items()}
        finally:
            service.terminate()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--monitors", type=int, default=5_000)
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--requests", type=int, default=60, help="of each kind of page")
    size = parser.parse_args()
    with Postgres() as postgres, tempfile.TemporaryDirectory() as folder:
        site = Site(folder, database=postgres.new_database()).set_up()
        print(json.dumps(measure(site, size.monitors, size.days, size.requests)))
