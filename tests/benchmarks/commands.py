"""Whole-process times of `--help`, and of `check` beside the same job in Evidently, on simulated
files.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd

from tests.benchmarks import peers

ROWS, RUNS = 5_000, 3
DRIFTSEAL = Path(sys.executable).with_name("driftseal")
EVIDENTLY = Path(__file__).with_name("rivals") / "evidently_check.py"


def table(seed, shift):
    random = np.random.default_rng(seed)
    numbers = {f"x{at}": random.normal(shift * (at < 2), 1, ROWS).round(4) for at in range(10)}
    return pd.DataFrame(
        numbers | {f"c{at}": random.choice(list("abcdef"), ROWS) for at in range(5)}
    )


def run(command, folder, expected):
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run(
        command, cwd=folder, capture_output=True, env=os.environ | {"DO_NOT_TRACK": "1"}
    )
    wall, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    assert done.returncode == expected, done.stderr.decode()
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main():
    files, evidently = ["reference.csv", "live.csv"], [peers.python("evidently"), EVIDENTLY]
    jobs = {
        "help": ([DRIFTSEAL, "--help"], 0),
        "check": ([DRIFTSEAL, "check", *files], 1),
        "evidently": ([*evidently, *files], 0),
        "check_html": ([DRIFTSEAL, "check", *files, "--html", "ours.html"], 1),
        "evidently_html": ([*evidently, *files, "theirs.html"], 0),
    }
    with tempfile.TemporaryDirectory() as folder:
        for seed, name in enumerate(files):
            table(seed, shift=seed / 2).to_csv(Path(folder, name), index=False)
        # In turns, so that all meet the same machine. The first round fills the caches.
        rounds = [
            {job: run(command, folder, code) for job, (command, code) in jobs.items()}
            for _ in range(RUNS + 1)
        ]
        figures = {
            "page_bytes": {
                who: Path(folder, f"{who}.html").stat().st_size for who in ("ours", "theirs")
            }
        }
    for at, clock in enumerate(("wall_seconds", "cpu_seconds")):
        seconds = {job: median(times[job][at] for times in rounds[1:]) for job in jobs}
        seconds["check_share"] = seconds["check"] / seconds["evidently"]
        seconds["check_html_share"] = seconds["check_html"] / seconds["evidently_html"]
        figures[clock] = {name: round(value, 3) for name, value in seconds.items()}
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
