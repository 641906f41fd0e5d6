"""Writes a small site of simulated traffic, for later releases to open.

`0.1.0.tar.xz` came from this script, copied into a checkout of commit 9063e8a and run there:
`python write_site.py 0.1.0.tar.xz`. It uses that commit's test helpers.
"""

import json
import os
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
from contextlib import chdir, closing
from pathlib import Path

import httpx2
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

import driftseal
from tests.support import llm
from tests.support.machine import eventually
from tests.support.postgres import Postgres
from tests.support.samples import HOUR, START, payments
from tests.support.site import Site

ROWS = 60
TABLE, CHAT, SEARCH, LIVE = "fraud/checkout", "support/chat", "support/search", "fraud/live"


def times(hour):
    moments = START + hour * HOUR + np.arange(ROWS) * (HOUR // ROWS)
    return pa.array(moments, pa.timestamp("us", "UTC"))


def table(hour, drifted):
    frame = payments(ROWS, seed=hour, shift=30 * drifted)
    frame["score"] = np.random.default_rng(hour).beta(2, 5, ROWS)
    frame["amount"] += np.sin(hour) / 2
    return pa.table(frame).append_column("time", times(hour))


def chat(hour, drifted):
    responses = llm.chats(ROWS, seed=hour, confidence=0.3 if drifted else 1)
    rows = driftseal.read_llm(responses, llm.REQUEST, **llm.DECLARED)
    return rows.append_column("time", times(hour))


def search(hour, drifted):
    vectors = np.random.default_rng(hour).normal(1, 1, (ROWS, 12)).astype(np.float32)
    vectors[:, :6] -= 4 * drifted
    return pa.table({"embedding": vectors.tolist(), "time": times(hour)})


MONITORS = {
    TABLE: (table, ["--output", "decision", "--score", "score", "--segment", "region"]),
    CHAT: (chat, []),
    SEARCH: (search, []),
}


def publish(site):
    for monitor, (traffic, options) in MONITORS.items():
        name = monitor.partition("/")[2]
        reference = pa.concat_tables(traffic(hour, False) for hour in range(6))
        pq.write_table(reference, f"{name}.parquet")
        options = [*options, "--time", "time", "--clock", "event", "--window", "1h"]
        site.json(
            "policy",
            "init",
            f"{name}.parquet",
            "--monitor",
            monitor,
            "--to",
            f"{name}.toml",
            *options,
        )
        site.json("policy", "publish", f"{name}.toml")
    payments(300).to_csv("live.csv", index=False)
    site.json(
        "policy", "init", "live.csv", "--monitor", LIVE, "--output", "decision", "--to", "live.toml"
    )
    site.json("policy", "publish", "live.toml")


def send_history(site):
    """Hours 10 to 13, of which the last two drift, and then a late part of the table's hour 10."""
    for monitor, (traffic, _) in MONITORS.items():
        with site.producer(monitor) as producer:
            for hour in range(10, 14):
                producer.observe_batch(traffic(hour, hour >= 12))
        site.settled(monitor, 4 * ROWS)
    with site.producer(TABLE) as producer:
        producer.observe_batch(table(13, True).slice(0, 5))
    site.settled(TABLE, 4 * ROWS + 5)


def triage(site):
    """Returns the tokens, and the cases and their history as the API gives them."""
    tokens = {
        name: site.json("token", "create", name, "--role", role)["token"]
        for name, role in {"ada": "admin", "server": "sender", "gone": "viewer"}.items()
    }
    site.run("token", "revoke", "gone")
    address = f"http://127.0.0.1:{site.environment['DRIFTSEAL_PORT']}/api/v1"
    headers = {"Authorization": f"Bearer {tokens['ada']}"}
    with site.processes("findings"), httpx2.Client(base_url=address, headers=headers) as api:
        eventually(lambda: _answers(api))
        for monitor in MONITORS:
            site.settled(monitor, site.status(monitor)["received"])
        actions = [
            {"action": "claim"},
            {"action": "comment", "note": "Zürich again"},
            {"action": "resolve", "resolution": "expected"},
            {"action": "snooze", "hours": 2_000},
        ]
        for case_id, action in enumerate(actions, 1):
            api.post(f"/cases/{case_id}/actions", json=action).raise_for_status()
        cases = api.get("/cases").json()["items"]
        history = {
            case["id"]: api.get(f"/cases/{case['id']}/history").json()["items"] for case in cases
        }
    return {"tokens": tokens, "cases": cases, "history": history}


def _answers(api):
    try:
        return api.get("/cases").is_success
    except httpx2.TransportError:
        return False


def leave_windows_open(site):
    """Half of hour 14 is in a checkpoint and its spills. The other half waits in the log."""
    producers = {monitor: site.producer(monitor) for monitor in (*MONITORS, LIVE)}
    with site.threads("assembler", "findings"):
        for monitor, (traffic, _) in MONITORS.items():
            producers[monitor].observe_batch(traffic(14, True).slice(0, ROWS // 2))
        producers[LIVE].observe_batch(payments(ROWS // 2, seed=1))
        eventually(lambda: all(site.status(name)["open"] == ROWS // 2 for name in producers))
    for monitor, (traffic, _) in MONITORS.items():
        producers[monitor].observe_batch(traffic(14, True).slice(ROWS // 2))
    producers[LIVE].observe_batch(payments(ROWS // 2, seed=2))
    for producer in producers.values():
        producer.close()


def dump_postgres(site, facts):
    """A findings service fills an empty database from the store."""
    with Postgres() as server:
        url = server.new_database()
        site.environment["DRIFTSEAL_DATABASE"] = url
        site.json("init")
        with site.processes("findings"):
            eventually(lambda: len(site.json("cases", "--all")) == len(facts["sqlite"]["cases"]))
        site.settled = lambda *_: None
        facts["postgres"] = triage(site)
        command = [
            server.programs / "pg_dump",
            "--format=custom",
            "--no-owner",
            "-f",
            "postgres.dump",
            url,
        ]
        subprocess.run(command, check=True)
    del site.environment["DRIFTSEAL_DATABASE"]


def main(target):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        site = Site(folder)
        site.settings = site.settings.model_copy(update={"topic_prefix": "driftseal"})
        del site.environment["DRIFTSEAL_TOPIC_PREFIX"]
        site.set_up()
        with site.threads():
            publish(site)
            send_history(site)
        facts = {"written_at": pd.Timestamp.now("UTC").isoformat(), "sqlite": triage(site)}
        site.json("bundle", 1, "bundle.zip")
        dump_postgres(site, facts)
        leave_windows_open(site)
        Path("facts.json").write_text(json.dumps(facts, indent=1))
        for name in ("log", "findings"):
            with closing(sqlite3.connect(f"home/{name}.sqlite")) as database:
                database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        with tarfile.open(target, "w:xz") as archive:
            for name in sorted(os.listdir()):  # noqa: PTH208
                archive.add(
                    name,
                    filter=lambda entry: None if entry.name.endswith(("-shm", "-wal")) else entry,
                )


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
