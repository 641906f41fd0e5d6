"""Whether each class still looks the same, which tells label shift from covariate shift."""

import math
from collections import Counter

import numpy as np
from scipy.special import chdtrc

from driftseal.checks.embedding.result import ClassComparison
from driftseal.checks.embedding.sample import VectorSample
from driftseal.detectors import MMD
from driftseal.detectors.samples import Matrix, blocks, unit

_MOST_CLASSES = 200
_MOST_ROWS = 500  # of a class
_LEAST_LIVE_ROWS = 2
_LEAST_REFERENCE_ROWS = 5
_PERMUTATIONS = 999
_LEAST_COMPARED_SHARE = 0.9
_MOST_LEFT_OVER = 0.25  # of the squared move of the mean


class Classes:
    """A reference's vectors, by the class that the model gave them."""

    def __init__(self, reference: VectorSample) -> None:
        self._reference = {}
        for name, count in _commonest(reference):
            if count >= _LEAST_REFERENCE_ROWS:
                self._reference[name] = _sample(reference, name)
        vectors = reference.vectors
        self._mean = sum(unit(vectors[at]).sum(axis=0) for at in blocks(vectors)) / len(vectors)

    def compare(self, live: VectorSample, alpha: float, balance_moved: bool) -> ClassComparison:
        """Tests each class that both sides have enough of."""
        p_values = {}
        compared_rows = 0
        for name, count in _commonest(live):
            if count >= _LEAST_LIVE_ROWS and name in self._reference:
                mmd = MMD(self._reference[name], _PERMUTATIONS, alpha=1 / _PERMUTATIONS)
                p_values[name] = mmd.test(_sample(live, name)).p_value
                compared_rows += count

        # Half of alpha is for one class that moved much (Bonferroni), and half for many that
        # moved a little (Fisher).
        tests = len(p_values)
        changed = sorted(name for name in p_values if p_values[name] * tests <= alpha / 2)
        combined = chdtrc(2 * tests, -2 * sum(map(math.log, p_values.values())))
        is_covered = compared_rows >= _LEAST_COMPARED_SHARE * len(live)
        alike = None
        if changed or combined <= alpha / 2:
            alike = False
        elif is_covered and self._balance_explains(live, list(p_values)):
            alike = True
        return ClassComparison(
            balance_moved=balance_moved, compared=tests, changed=changed, alike=alike
        )

    def _balance_explains(self, live: VectorSample, names: list[str]) -> bool:
        """Whether the reference's classes, in the window's shares, give nearly the window's mean.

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
        residuals = [rows - centre for rows, centre in zip(before, centres, strict=True)]
        within = np.concatenate(residuals)
        within = within[:: math.ceil(len(within) / _MOST_ROWS)]
        products = (within @ within.T)[np.triu_indices(len(within), 1)]
        of_centres = sum(share**2 / len(rows) for share, rows in zip(shares, before, strict=True))
        scale = 1 / sizes.sum() + of_centres
        noise = scale * (within**2).sum(axis=1).mean()
        noise_deviation = scale * math.sqrt(2 * (products**2).mean())
        most_left_over = left_over @ left_over - noise + 2 * noise_deviation
        return bool(most_left_over <= _MOST_LEFT_OVER * (moved @ moved - noise))


def _commonest(sample: VectorSample) -> list[tuple[str, int]]:
    counts = Counter(sample.labels.tolist())
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    return ranked[:_MOST_CLASSES]


def _sample(sample: VectorSample, name: str) -> Matrix:
    rows = np.flatnonzero(sample.labels == name)[:_MOST_ROWS]
    return unit(sample.vectors[rows])
