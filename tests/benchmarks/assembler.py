"""Envelopes a CPU second, from consume to sealed Parquet, on real Kafka."""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path

from driftseal.infra.evidence import paths
from tests.benchmarks import peers
from tests.benchmarks.traffic import preload, publish_fleet, servers
from tests.support.machine import cpu_seconds, eventually

ROWS, WINDOW_ROWS = 3_000_000, 10_000
RIVAL_ROWS = {"bare": ROWS, "plain": 100_000, "quix": 50_000}


def assemble(site, names, windows_each):
    """The CPU seconds until every monitor's last window is sealed."""
    store = site.archive.store
    with site.processes("assembler") as processes:
        eventually(
            lambda: store.names(paths.TOPIC_IDS)
        )  # once it has started: no rival's imports are timed
        started = cpu_seconds(processes["assembler"])
        for name in names:
            eventually(partial(store.read, paths.manifest(name, windows_each - 1)), 600)
        return cpu_seconds(processes["assembler"]) - started


def loaded_site(new_site, monitors, window_rows):
    names = publish_fleet(site := new_site(), monitors)
    preload(site, names, ROWS // monitors, window_rows)
    return site, names, ROWS // monitors // window_rows


def rival(name, site):
    script, rows = Path(__file__).parent / "rivals/consumers.py", RIVAL_ROWS[name]
    interpreter = peers.python("quix") if name == "quix" else sys.executable
    command = [interpreter, script, name, site.settings.kafka, site.log.topics.envelopes, str(rows)]
    return rows / json.loads(subprocess.check_output(command, timeout=600))


def main():
    with servers() as new_site:
        one = loaded_site(new_site, 1, WINDOW_ROWS)
        rates = {name: rival(name, one[0]) for name in RIVAL_ROWS}
        ours = ROWS / assemble(*one)
        many = ROWS / assemble(*loaded_site(new_site, 1_000, 1_000))
    return {
        "per_cpu_second": {
            name: round(rate)
            for name, rate in (rates | {"ours": ours, "1000 monitors": many}).items()
        },
        "times": {name: round(ours / rate, 2) for name, rate in rates.items()},
        "share_kept_with_1000_monitors": round(many / ours, 2),
    }


if __name__ == "__main__":
    print(json.dumps(main()))
