"""CPU milliseconds of a suggested policy's checks on one simulated window that is in memory.

It runs on today's source and on the release's.
"""

import dataclasses
import gc
import json
import os
import sys
import time
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pandas as pd

import driftseal

START = datetime(2026, 3, 2, tzinfo=UTC)
HOURS = 5  # of the reference
MOST_REFERENCE_ROWS = 100_000
SECONDS = 4  # of wall time, for each kind of window


def table(random, rows, features, first_hour, hours):
    """Four numbers for each category. Every other number follows the one before it."""
    numbers = random.normal(size=(features * 4 // 5, rows))
    numbers[1::2] += numbers[::2]
    frame = {f"x{at}": np.exp(values) for at, values in enumerate(numbers)}
    levels = pd.Index([f"level-{at}" for at in range(12)])
    frame |= {f"c{at}": levels[random.integers(12, size=rows)] for at in range(features // 5)}
    frame["decision"] = np.where(frame["x0"] + random.normal(size=rows) > 2, "deny", "allow")
    frame["ts"] = START + pd.to_timedelta(first_hour + np.arange(rows) * hours / rows, unit="h")
    return pd.DataFrame(frame)


def judge(baseline, frame):
    """A call that judges the frame's rows as an evaluator would, once it has read them."""
    with mock.patch.object(baseline.suite, "run", wraps=baseline.suite.run) as run:
        baseline.check(frame)
    [window] = run.call_args.args
    past = []
    if hasattr(window, "previous"):  # the release judges each window alone
        start = START + timedelta(hours=HOURS)
        window = dataclasses.replace(window, start=start, end=start + timedelta(hours=1))
        past = [SimpleNamespace(carried={})]
    # Each call gets a new table, so that nothing which the last one converted is used again.
    return lambda: baseline.suite.run(dataclasses.replace(window, rows=window.rows[:]), *past)


def median_milliseconds(call):
    call()
    times = []
    deadline = time.monotonic() + SECONDS
    while len(times) < 3 or time.monotonic() < deadline:
        began = time.process_time()
        call()
        times.append(time.process_time() - began)
    return round(1000 * float(np.median(times)), 2)


def measure(rows, features):
    gc.set_threshold(100_000)  # as the services do
    random = np.random.default_rng(0)
    reference = table(
        random, min(max(HOURS * rows, 1_000), MOST_REFERENCE_ROWS), features, 0, HOURS
    )
    baseline = driftseal.fit(reference, output="decision", time="ts", window="1h")
    live = table(random, rows, features, HOURS, 1)
    in_slice = live.x3.mask(live.c0 == "level-3")
    windows = {"clean": live, "fault": live.assign(x3=live.x3 * 3)}
    windows["fault_in_slice"] = live.assign(x3=in_slice)
    calls = {name: judge(baseline, frame) for name, frame in windows.items()}
    for call in calls.values():
        call()
    print("ready", flush=True)
    input()
    os.sched_setaffinity(0, {0})
    print(json.dumps({name: median_milliseconds(call) for name, call in calls.items()}))


if __name__ == "__main__":
    measure(*map(int, sys.argv[1:]))
