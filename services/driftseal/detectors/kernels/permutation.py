"""The p-value of a kernel statistic, from dealing the pooled rows out again."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from driftseal.detectors.kernels.gram import MAXIMUM_ROWS, Floats, Gram, Kernel
from driftseal.detectors.outcome import Outcome, require_alpha

Statistic = Callable[
    [Floats], NDArray[np.float64]
]  # of each column, which holds 1 for a live row and 0 for another

_BATCH = 128
_SETTLED = 10  # deals as extreme as the real one, after which a p-value is known well enough


class KernelTest(ABC):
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
        self._permutations, self._alpha = permutations, alpha
        self.kernel = (
            reference
            if isinstance(reference, Kernel)
            else Kernel(reference, bandwidth, maximum_rows)
        )

    def test(self, live: ArrayLike) -> Outcome:
        return self.judge(self.kernel.with_window(live))

    @abstractmethod
    def judge(self, gram: Gram) -> Outcome:
        """For a caller that puts one window to several kernel tests."""

    def _permute(self, gram: Gram, statistic: Statistic, rounding: float) -> tuple[float, float]:
        """The real deal's statistic, and its p-value. It stops early only once the rest could not make that drift."""
        random, total = gram.random(), self._permutations + 1
        done, extreme, observed = 0, 0, 0.0
        while done < total and extreme <= max(_SETTLED, self._alpha * total):
            draws = random.random_raw((min(_BATCH, total - done), gram.n + gram.m))
            deals = (draws >= np.partition(draws, gram.n, axis=1)[:, [gram.n]]).T.astype(
                np.float32, order="C"
            )
            if not done:  # the real deal is the first, so no p-value is 0
                deals[:, 0] = real_deal(gram)
            values = statistic(deals)
            observed = observed if done else float(values[0])
            done, extreme = done + len(values), extreme + int((values >= observed - rounding).sum())
        return observed, extreme / done


def real_deal(gram: Gram) -> Floats:
    return np.repeat(np.array([0, 1], np.float32), [gram.n, gram.m])
