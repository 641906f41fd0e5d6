"""Pearson's test that two sets of counts come from one distribution."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

_LEAST_EXPECTED = 5


def chi_square_p_value(reference: NDArray[np.int64], live: NDArray[np.int64]) -> float:
    """Categories too rare for the approximation are pooled, and joined to the next rarest if still too rare."""
    table = np.stack([reference, live])
    table = table[:, np.argsort(table.sum(axis=0), kind="stable")]
    sizes = table.sum(axis=1)
    expected_in_smaller = table.sum(axis=0) * sizes.min() / sizes.sum()
    rare = max(
        int(np.searchsorted(expected_in_smaller, _LEAST_EXPECTED)),
        int(np.searchsorted(expected_in_smaller.cumsum(), _LEAST_EXPECTED)) + 1,
    )
    table = np.column_stack([table[:, :rare].sum(axis=1), table[:, rare:]])
    if table.shape[1] < 2:
        return 1.0
    expected = np.outer(sizes, table.sum(axis=0)) / sizes.sum()
    return float(chdtrc(table.shape[1] - 1, ((table - expected) ** 2 / expected).sum()))
