"""Seconds from a signed window's verdict on Kafka to its case in Postgres, at 1,000 monitors and
100 windows a second.

Only the findings service runs. Each monitor has two windows, and one window in five opens a case.
"""

import json
import os
import threading
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import psycopg

from tests.benchmarks.sealed import Sealer
from tests.benchmarks.traffic import servers
from tests.support.machine import eventually, is_listening

MONITORS, WINDOWS, RATE = 1_000, 2_000, 100


def watch_cases(url, expected, seen_at):
    with psycopg.connect(url, autocommit=True) as connection:
        deadline, newest = time.monotonic() + 120, 0
        while len(seen_at) < expected and time.monotonic() < deadline:
            found = connection.execute(
                "SELECT id, monitor FROM cases WHERE id > %s ORDER BY id", [newest]
            ).fetchall()
            for newest, monitor in found:  # noqa: B007
                seen_at.setdefault(monitor, time.monotonic())
            time.sleep(0.01)


def cpu_seconds(process):
    user, system = Path(f"/proc/{process.pid}/stat").read_text().split()[13:15]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def measure(site):
    sealer, writer, topics = Sealer(site), site.log.writer(), site.log.topics
    names, hour = (
        [f"model/{n}" for n in range(MONITORS)],
        datetime.now(UTC).replace(minute=0, second=0, microsecond=0),
    )
    for name in names:
        writer.send(topics.results, name, [sealer.policy(name).data])
    writer.flush()
    windows = []
    for at in range(WINDOWS):
        sequence, number = divmod(at, MONITORS)
        drifts = number % 5 == sequence
        signed = sealer.window(names[number], sequence, hour + timedelta(hours=sequence), drifts)
        windows.append((names[number], drifts, *(each.data for each in signed)))

    sent_at, seen_at = {}, {}
    watcher = threading.Thread(
        target=watch_cases, args=[site.environment["DRIFTSEAL_DATABASE"], WINDOWS // 5, seen_at]
    )
    with site.processes("findings") as started:
        eventually(lambda: len(site.json("status")["monitors"]) == MONITORS)
        eventually(lambda: is_listening(int(site.environment["DRIFTSEAL_PORT"])))
        watcher.start()
        began, spent = time.monotonic(), cpu_seconds(started["findings"])
        for at, (name, drifts, manifest, verdict) in enumerate(windows):
            time.sleep(max(0, began + at / RATE - time.monotonic()))
            if drifts:
                sent_at[name] = time.monotonic()
            writer.send(topics.windows, name, [manifest])
            writer.send(topics.results, name, [verdict])
        writer.flush()
        watcher.join()
        spent = cpu_seconds(started["findings"]) - spent
    delays = [seen_at[name] - moment for name, moment in sent_at.items()]
    figures = {
        f"p{rank}_seconds": round(float(np.percentile(delays, rank)), 3) for rank in (50, 99)
    }
    return {"cases": len(delays), **figures, "cpu_ms_per_window": round(1_000 * spent / WINDOWS, 2)}


if __name__ == "__main__":
    with servers() as new_site:
        print(json.dumps(measure(new_site())))
