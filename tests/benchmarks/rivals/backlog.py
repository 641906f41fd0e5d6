"""An evaluator's CPU milliseconds for each window of a backlog, on the embedded log.

It runs on today's source and on the release's, so it imports only what both have.
"""

import os
import sys
import tempfile
from pathlib import Path

import pyarrow.compute as pc

from driftseal import fit
from tests.benchmarks import traffic
from tests.benchmarks.assembler import assemble
from tests.support.machine import cpu_seconds, eventually, free_port
from tests.support.site import Site

MONITORS = 4
ordinary_responses = traffic.responses


def with_a_fault(count, seed):
    table = ordinary_responses(count, seed)
    return table.set_column(3, "number_3", pc.multiply(table["number_3"], 3))


def fit_the_releases_checks(reference, policy):
    policy.pop("breaks", None)
    for check in ("input", "output"):
        policy[check]["further_tests"].pop("minimum_slice_distance", None)
    return fit(reference, policy)


def fill(site, kind, rows, windows):
    if kind == "same checks":
        traffic.fit = fit_the_releases_checks
    names = [f"model/{number}" for number in range(MONITORS)]
    reference = ordinary_responses(max(1_000, 5 * rows))
    for family, name in enumerate(names):
        traffic.publish_monitors(site, [name], traffic.of_family(reference, family))
    if kind == "a finding":
        traffic.responses = with_a_fault
    traffic.preload(site, names, rows * windows // MONITORS, rows)
    assemble(site, names, windows // MONITORS)


def drain(site, windows):
    """The first quarter warms it up."""
    evidence = site.settings.home / "evidence"

    def judged(least):
        count = len(list(evidence.glob("**/verdicts/*.json")))
        return count >= least and (count, cpu_seconds(evaluator))

    with site.processes("evaluator") as processes:
        evaluator = processes["evaluator"]
        os.sched_setaffinity(evaluator.pid, {0})
        first, started = eventually(lambda: judged(windows // 4), 300)
        last, ended = eventually(lambda: judged(windows), 300)
    return 1000 * (ended - started) / (last - first)


if __name__ == "__main__":
    kind = sys.argv[1]
    rows, windows = map(int, sys.argv[2:])
    with tempfile.TemporaryDirectory() as folder:
        site = Site(Path(folder)).set_up(1)
        site.environment["DRIFTSEAL_METRICS_PORT"] = str(free_port())
        fill(site, kind, rows, windows)
        print("ready", flush=True)
        input()
        print(round(drain(site, windows), 2))
