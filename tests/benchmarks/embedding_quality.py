"""False alarms, detection and per-response AUROC on real text and image embeddings.

Run as `python -m tests.benchmarks.embedding_quality [TRIALS]`. The trials are those of
../shared/peers/quality.py.
"""

import importlib
import json
import sys

import numpy as np
from scipy.stats import mannwhitneyu

import driftseal
from driftseal.detectors import KNN
from tests.support.machine import SHARED

REFERENCE_ROWS, SPLITS = 3_000, 5


def auroc(inside, outside, k):
    detector = KNN(inside[:REFERENCE_ROWS], k=k)
    new, usual = detector.test(outside).scores, detector.test(inside[REFERENCE_ROWS:]).scores
    return float(mannwhitneyu(new, usual).statistic) / len(new) / len(usual)


def main(trials=10):
    sys.path.append(str(SHARED / "peers"))
    sys.dont_write_bytecode = True
    quality, adapter = (
        importlib.import_module("quality"),
        importlib.import_module("adapt_driftseal"),
    )
    figures, random = {}, np.random.default_rng(1)
    for name in ("clinc150-minilm", "cifar10-resnet50"):
        arrays = np.load(SHARED / f"data/arrays/{name}.npz")
        inside, outside = arrays["inside"].astype(np.float32), arrays["outside"].astype(np.float32)
        rates = quality.score_embeddings(
            adapter.fit_embeddings, inside, outside, np.random.default_rng(0), trials
        )
        k = driftseal.fit(inside[:100]).policy.ood.neighbours
        splits = [auroc(random.permutation(inside), outside, k) for _ in range(SPLITS)]
        figures[name] = {key: round(float(rate), 3) for key, rate in rates.items()} | {
            "auroc, first rows": round(auroc(inside, outside, k), 3),
            "auroc, random splits": [round(float(f(splits)), 3) for f in (np.min, np.mean, np.max)],
        }
    return figures


if __name__ == "__main__":
    print(json.dumps(main(*map(int, sys.argv[1:]))))
