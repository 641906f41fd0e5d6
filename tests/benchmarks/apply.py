"""Whole-process times of `apply` on 200 monitors, each with a simulated reference of its own."""

import json
import os
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.commands import run, table

MONITORS = 200
DRIFTSEAL = [sys.executable, "-m", "driftseal"]


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["DRIFTSEAL_HOME"] = str(folder / "home")
        (folder / "monitors").mkdir()
        for number in range(MONITORS):
            table(number, shift=0).to_csv(folder / f"{number}.csv", index=False)
            text = f'monitor = "model/{number}"\nreference = "../{number}.csv"\noutput = "c0"\n'
            (folder / "monitors" / f"{number}.toml").write_text(text)
        run([*DRIFTSEAL, "init"], folder, 0)
        for job in ("first", "unchanged", "unchanged", "unchanged"):
            wall, cpu = run([*DRIFTSEAL, "apply", "monitors"], folder, 0)
            print(json.dumps({"job": job, "seconds": round(wall, 2), "cpu_seconds": round(cpu, 2)}))


if __name__ == "__main__":
    main()
