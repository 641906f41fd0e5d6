"""The peak memory of fitting 50,000 simulated vectors of 768 dimensions and checking 100,000, the
arrays included.
"""

import json
import resource
import time

import numpy as np

import driftseal

DIMENSIONS = 768


def vectors(rows, random):
    matrix = random.standard_normal((rows, DIMENSIONS), np.float32)
    matrix /= np.arange(1, DIMENSIONS + 1, dtype=np.float32) ** 0.6
    return matrix


def main():
    random = np.random.default_rng(0)
    reference, live = vectors(50_000, random), vectors(100_000, random)
    start = time.perf_counter()
    baseline = driftseal.fit(reference)
    fitted = time.perf_counter()
    report = baseline.check(live)
    mmd = report.result("embedding")["tests"]["mmd"]
    return {
        "peak_megabytes": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6),
        "fit_seconds": round(fitted - start, 1),
        "check_seconds": round(time.perf_counter() - fitted, 1),
        "finding_status": report.finding_status,
        "scored_by_knn": sum(report.result("ood")["charts"]["knn_distance"]["live"]),
        "left_out_of_mmd": {
            "window": mmd["rows_left_out"],
            "reference": mmd["reference_rows_left_out"],
        },
    }


if __name__ == "__main__":
    print(json.dumps(main()))
