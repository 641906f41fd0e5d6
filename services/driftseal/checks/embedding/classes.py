"""Whether each class still looks the same, which tells label shift from covariate shift."""

import math
from collections import Counter

import numpy as np
from scipy.special import chdtrc

from driftseal.checks.embedding.result import ClassComparison
from driftseal.checks.embedding.sample import VectorSample
from driftseal.detectors import MMD
from driftseal.detectors.samples import Matrix, unit

_MOST_CLASSES, _MOST_ROWS, _PERMUTATIONS = 200, 500, 999
_LEAST_LIVE, _LEAST_REFERENCE = 2, 5
_LEAST_COMPARED_SHARE = 0.9
_MOST_LEFT_OVER = 0.25  # of the squared move of the mean


class Classes:
    def __init__(self, reference: VectorSample) -> None:
        common = [name for name, count in _commonest(reference) if count >= _LEAST_REFERENCE]
        self._reference = {name: _sample(reference, name) for name in common}
        self._mean = unit(reference.vectors).mean(axis=0)

    def compare(self, live: VectorSample, alpha: float, balance_moved: bool) -> ClassComparison:
        p_values, compared = {}, 0
        for name, count in _commonest(live):
            if count >= _LEAST_LIVE and name in self._reference:
                test = MMD(self._reference[name], _PERMUTATIONS, alpha=1 / _PERMUTATIONS)
                p_values[name], compared = test.test(_sample(live, name)).p_value, compared + count
        # One class that moved much, or many that moved a little.
        changed = sorted(
            name for name, p_value in p_values.items() if p_value * len(p_values) <= alpha / 2
        )
        together = chdtrc(2 * len(p_values), -2 * sum(map(math.log, p_values.values())))
        is_covered = compared >= _LEAST_COMPARED_SHARE * len(live.keys)
        alike = True if is_covered and self._balance_explains(live, list(p_values)) else None
        if changed or together <= alpha / 2:
            alike = False
        return ClassComparison(
            balance_moved=balance_moved, compared=len(p_values), changed=changed, alike=alike
        )

    def _balance_explains(self, live: VectorSample, names: list[str]) -> bool:
        """Whether the reference's classes, mixed as the window's are, have nearly the window's mean.

        A test that finds no change within the classes may only lack the power to.
        """
        before = [self._reference[name] for name in names]
        after = [unit(live.vectors[live.labels == name]) for name in names]
        centres = np.array([rows.mean(axis=0) for rows in before])
        sizes = np.array([len(rows) for rows in after])
        shares = sizes / sizes.sum()
        window_mean = np.concatenate(after).mean(axis=0)
        moved = window_mean - self._mean
        left_over = window_mean - shares @ centres

        # Sampling alone leaves some of the move over. Its square is about a scaled chi-square.
        within = np.concatenate(
            [rows - centre for rows, centre in zip(before, centres, strict=True)]
        )
        within = within[:: -(-len(within) // _MOST_ROWS)]
        products = (within @ within.T)[np.triu_indices(len(within), 1)]
        scale = 1 / sizes.sum() + sum(
            share**2 / len(rows) for share, rows in zip(shares, before, strict=True)
        )
        noise = scale * (within**2).sum(axis=1).mean()
        noise_deviation = scale * math.sqrt(2 * (products**2).mean())
        most_left_over = left_over @ left_over - noise + 2 * noise_deviation
        return bool(most_left_over <= _MOST_LEFT_OVER * (moved @ moved - noise))


def _commonest(sample: VectorSample) -> list[tuple[str, int]]:
    return sorted(Counter(sample.labels.tolist()).items(), key=lambda item: (-item[1], item[0]))[
        :_MOST_CLASSES
    ]


def _sample(sample: VectorSample, name: str) -> Matrix:
    return unit(sample.vectors[np.flatnonzero(sample.labels == name)[:_MOST_ROWS]])
