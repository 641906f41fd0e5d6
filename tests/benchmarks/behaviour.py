"""Detection and false alarms of the behaviour check, on simulated calls.

python -m tests.benchmarks.behaviour [BASELINES]
"""

import math
import sys
from collections import Counter
from itertools import count

import numpy as np
from scipy.stats import norm

from driftseal import fit, read_llm
from tests.support.calls import TOOLS, anthropic_message, calls

BASELINE = 2_000
WINDOW = 400
POOL = 40_000  # ordinary windows are drawn from it, since thousands are needed to measure 1%
WITHOUT_REFUND = {tool: share for tool, share in TOOLS.items() if tool != "refund"}
# Each with the feature that must be named.
CHANGES = {
    "refusals from 1% to 8%": ({"refusal": 0.08}, "refusal"),
    "a tool in 4% of responses is no longer called": ({"tools": WITHOUT_REFUND}, "tool:refund"),
    "cut-offs from 2% to 12%": ({"cut_off": 0.12}, "cut_off"),
    "answers 30% shorter": ({"length": 140}, "output_tokens"),
}


def table(size, seed, **changes):
    return read_llm(map(anthropic_message, calls(size, seed, **changes)))


def measure(baselines, changed_windows, ordinary_windows, spread=0.8):
    """The share of windows in which each change is named, and that of ordinary ones not clean."""
    seeds = count()
    shares = Counter()
    pool = table(POOL, next(seeds), spread=spread).combine_chunks()
    random = np.random.default_rng(0)
    for _ in range(baselines):
        baseline = fit(table(BASELINE, next(seeds), spread=spread))
        for name, (changes, feature) in CHANGES.items():
            for _ in range(changed_windows):
                report = baseline.check(table(WINDOW, next(seeds), spread=spread, **changes))
                is_named = feature in report.result("behaviour")["finding_features"]
                shares[name] += is_named / baselines / changed_windows
        for _ in range(ordinary_windows):
            report = baseline.check(pool.take(random.choice(POOL, WINDOW, replace=False)))
            shares["none"] += (report.finding_status != "NO_FINDING") / baselines / ordinary_windows
    return shares


def best_power(spread, alpha=0.01):
    """For shorter answers: a two-sided test that knows the law of lengths, and has all of alpha."""
    answers = sum(call.outcome == "answer" for call in calls(100_000)) / 100_000
    error = spread * math.sqrt(1 / (answers * BASELINE) + 1 / (answers * WINDOW))
    return norm.cdf(-math.log(0.7) / error - norm.isf(alpha / 2))


if __name__ == "__main__":
    baselines = int(sys.argv[1]) if len(sys.argv) > 1 else 50
    for spread in (0.8, 1.2):
        print(f"Lengths with a sigma of {spread}, on {baselines} baselines:")
        for name, share in measure(baselines, 4, 100, spread).items():
            print(f"  {name}: {share:.1%}")
        print(f"  answers 30% shorter, by an oracle: {best_power(spread):.1%}")
