"""The assembler, `observe_batch` and the gateway beside the release and beside Kafka Streams.

Rows a CPU second, with 25 features of simulated traffic, on real Kafka and Postgres.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.benchmarks import release
from tests.support.kafka import Kafka, jars
from tests.support.machine import ROOT
from tests.support.postgres import Postgres

RIVALS = Path(__file__).with_name("rivals")
# Each load of rivals/loads.py, with its share of the rows.
LOADS = {"tables": 1, "singles": 1 / 3, "fleet": 1 / 3, "clients": 1 / 6}
FOR_STREAMS = ("tables", "singles")
STREAMS_ROWS_IN_A_WINDOW = 10_000


def run_load(tree, load, rows, kafka, database):
    """Its rates by stage, and its topic."""
    command = [sys.executable, RIVALS / "loads.py", load, str(rows), kafka, database]
    output = subprocess.check_output(command, env=release.environment(tree), timeout=600)
    rates = json.loads(output)
    return rates, rates.pop("topic")


def kafka_streams(kafka, topic, rows):
    """Its first half of the windows warms it up. It cannot close the last, since no row follows."""
    windows = rows // STREAMS_ROWS_IN_A_WINDOW - 1
    java = ["java", "-Xmx2g", "-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"]
    program = ["-cp", jars(RIVALS / "streams-pom.xml"), RIVALS / "TumblingWindow.java"]
    with tempfile.TemporaryDirectory() as folder:
        arguments = [kafka, topic, ROOT / "schemas", folder, str(windows // 2), str(windows)]
        return json.loads(subprocess.check_output([*java, *program, *arguments], timeout=600))


def measure(rows, loads, kafka, postgres):
    figures = {}
    streams = {}
    for load in loads:
        count = int(round(rows * LOADS[load], -5)) or 100_000
        before, _ = run_load(release.folder(), load, count, kafka, postgres.new_database())
        today, topic = run_load(ROOT, load, count, kafka, postgres.new_database())
        for stage, rate in today.items():
            ratio = round(rate / before[stage], 2)
            figures[f"{stage}, {load}"] = {"release": before[stage], "today": rate, "times": ratio}
        if load in FOR_STREAMS:
            streams[load] = kafka_streams(kafka, topic, count)
    for load, rate in streams.items():
        ours = figures[f"assembler, {load}"]["today"]
        figures[f"Kafka Streams, {load}"] = {
            "rate": rate,
            "times this rate": round(ours / rate, 2),
            "times its better rate": round(ours / max(streams.values()), 2),
        }
    return figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=3_000_000)
    parser.add_argument("--loads", nargs="+", choices=LOADS, default=LOADS)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Kafka(folder) as kafka, Postgres() as postgres:
        print(json.dumps(measure(options.rows, options.loads, kafka.address, postgres)))
