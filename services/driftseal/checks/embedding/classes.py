"""Whether each class still looks the same, which tells label shift from covariate shift."""

import math
from collections import Counter

import numpy as np
from scipy.special import chdtrc

from driftseal.checks.embedding.sample import Sample
from driftseal.contracts.results import Result
from driftseal.detectors import MMD
from driftseal.detectors.samples import Matrix, unit

_MOST_CLASSES, _MOST_ROWS, _PERMUTATIONS = 200, 500, 999
_LEAST_LIVE, _LEAST_REFERENCE = 2, 5
_LEAST_COMPARED_SHARE = 0.9


class Classes:
    def __init__(self, reference: Sample) -> None:
        common = [name for name, count in _commonest(reference) if count >= _LEAST_REFERENCE]
        self._reference = {name: _sample(reference, name) for name in common}

    def compare(self, live: Sample, alpha: float) -> Result:
        """`alike` is None where too much of the window is in classes that are rare or new."""
        p_values, compared = {}, 0
        for name, count in _commonest(live):
            if count >= _LEAST_LIVE and name in self._reference:
                test = MMD(self._reference[name], _PERMUTATIONS, alpha=1 / _PERMUTATIONS)
                p_values[name], compared = test.test(_sample(live, name)).p_value, compared + count
        # One class that moved much, or many that moved a little.
        changed = sorted(name for name, p_value in p_values.items() if p_value * len(p_values) <= alpha / 2)
        together = chdtrc(2 * len(p_values), -2 * sum(map(math.log, p_values.values())))
        alike = True if compared >= _LEAST_COMPARED_SHARE * len(live.keys) else None
        return {
            "compared": len(p_values),
            "changed": changed,
            "alike": False if changed or together <= alpha / 2 else alike,
        }


def _commonest(sample: Sample) -> list[tuple[str, int]]:
    return sorted(Counter(sample.labels.tolist()).items(), key=lambda item: (-item[1], item[0]))[:_MOST_CLASSES]


def _sample(sample: Sample, name: str) -> Matrix:
    return unit(sample.vectors[np.flatnonzero(sample.labels == name)[:_MOST_ROWS]])
