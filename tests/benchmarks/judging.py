"""CPU milliseconds to judge a simulated window with a suggested policy, beside the release.

Today's policy adds breaks, slices and causes. "same checks" leaves those out.
"""

import argparse
import json
from pathlib import Path

from tests.benchmarks.release import side_by_side

RIVALS = Path(__file__).with_name("rivals")
BACKLOGS = {100: 1_200, 10_000: 120}  # rows in a window, and windows
KINDS = ("same checks", "clean", "a finding")
SIZES = [(10_000, 25), (100_000, 25), (1_000_000, 25), (10_000, 100), (10_000, 500)]


def compared(before, now):
    return {"release": before, "today": now, "times": round(now / before, 2)}


def evaluator():
    """The service, which also reads and verifies the window, and signs and stores the verdict."""
    for rows, windows in BACKLOGS.items():
        for kind in KINDS:
            figures = compared(*side_by_side(RIVALS / "backlog.py", kind, rows, windows))
            print(f"evaluator, {rows:,} rows, {kind}:", json.dumps(figures), flush=True)


def checks():
    for rows, features in SIZES:
        before, now = side_by_side(RIVALS / "checks.py", rows, features)
        figures = {name: compared(before[name], now[name]) for name in now}
        print(f"checks, {rows:,} rows, {features} features:", json.dumps(figures), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["evaluator", "checks"])
    only = parser.parse_args().only
    for part in (evaluator, checks):
        if only in (None, part.__name__):
            part()
