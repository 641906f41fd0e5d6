"""The p-value of a kernel statistic, by permuting which rows are called live."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from driftseal.detectors.kernels.gram import MAXIMUM_ROWS, Gram, Kernel
from driftseal.detectors.outcome import Outcome, require_alpha
from driftseal.detectors.samples import Floats, seeded_by

# It takes one column for each permutation, with 1 for a live row and 0 for a reference row.
Statistic = Callable[[Floats], NDArray[np.float64]]

_BATCH = 128
_SETTLED = 10  # permutations as extreme as the observed, after which a p-value is precise enough


class KernelTest(ABC):
    """Tests windows against a reference. Both are arrays with one vector a row.

    Raises `ValueError` if there are too few permutations to reach alpha.
    """

    def __init__(
        self,
        reference: ArrayLike | Kernel,
        permutations: int = 100,
        alpha: float = 0.05,
        bandwidth: float | None = None,
        maximum_rows: int = MAXIMUM_ROWS,
    ) -> None:
        if (permutations + 1) * require_alpha(alpha) < 1:
            raise ValueError(f"{permutations} permutations cannot reach an alpha of {alpha}")
        self._permutations = permutations
        self._alpha = alpha
        if not isinstance(reference, Kernel):
            reference = Kernel(reference, bandwidth, maximum_rows)
        self.kernel = reference

    def test(self, live: ArrayLike) -> Outcome:
        """Rows with NaN or infinity are left out. Raises `ValueError` if fewer than 2 remain."""
        return self.judge(self.kernel.with_window(live))

    @abstractmethod
    def judge(self, gram: Gram) -> Outcome:
        """As `test`, on a kernel matrix that several tests can share."""

    def _permute(self, gram: Gram, statistic: Statistic, rounding: float) -> tuple[float, float]:
        """The observed statistic, and its p-value. It stops early once drift is out of reach."""
        random = seeded_by(gram.keys)
        total = self._permutations + 1
        done = 0
        extreme = 0
        observed = 0.0
        while done < total and extreme <= max(_SETTLED, self._alpha * total):
            is_live = random_labels(gram, random, min(_BATCH, total - done))
            if not done:  # the true labels count as the first permutation, so no p-value is 0
                is_live[:, 0] = true_labels(gram)
            values = statistic(is_live)
            if not done:
                observed = float(values[0])
            done += len(values)
            extreme += int((values >= observed - rounding).sum())
        return observed, extreme / done


def true_labels(gram: Gram) -> Floats:
    """1 for each live row, and 0 for each reference row."""
    return np.repeat(np.array([0, 1], np.float32), [gram.n, gram.m])


def random_labels(gram: Gram, random: np.random.PCG64, count: int) -> Floats:
    """`count` columns, each a permutation of the true labels."""
    draws = random.random_raw((count, gram.n + gram.m))
    lowest_live = np.partition(draws, gram.n, axis=1)[:, [gram.n]]
    labels: Floats = (draws >= lowest_live).T.astype(np.float32, order="C")
    return labels
