"""Positions a second of CPU through the top-k features at k=5, against a Python loop over the same
positions.
"""

import json
import math
import time

import numpy as np

from driftseal import fit
from driftseal.checks.topk.sample import ResponseSample, topk_column
from tests.support.llm import logprobs

RESPONSES, POSITIONS = 10_000, 100


def one_position(values):
    """What the standard asks of each position, written plainly."""
    if len(values) != 5 or any(not math.isfinite(value) or value > 0 for value in values):
        return None
    probabilities = sorted(map(math.exp, values), reverse=True)
    mass = sum(probabilities)
    if not 0 < mass <= 1.000001:
        return None
    entropy = -sum(p / mass * math.log(p / mass) for p in probabilities if p)
    return mass, max(0.0, 1 - mass), entropy, probabilities[0] - probabilities[1]


def loop(responses):
    return [
        [
            sum(column) / len(column)
            for column in zip(*filter(None, map(one_position, r)), strict=True)
        ]
        for r in responses
    ]


def seconds(work, repeats):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def main():
    responses = logprobs(RESPONSES, positions=POSITIONS).tolist()
    baseline = fit({"lp": responses}, logprobs="lp")
    topk, policy = topk_column(baseline.suite.reference), baseline.policy.topk
    np.testing.assert_allclose(
        ResponseSample.of(topk, policy).values[:4, :100].T, loop(responses[:100]), atol=1e-9
    )

    features = seconds(lambda: ResponseSample.of(topk, policy), 9)
    check = seconds(lambda: baseline.check({"lp": topk}), 5)
    python = seconds(lambda: loop(responses), 2)
    count = RESPONSES * POSITIONS
    figures = {
        "positions": count,
        "features_positions_per_second": round(count / features),
        "whole_check_positions_per_second": round(count / check),
        "python_loop_positions_per_second": round(count / python),
        "features_times_python_loop": round(python / features, 1),
    }
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
