"""Pearson's test that two sets of counts come from one distribution."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

Counts = NDArray[np.int64]
_LEAST_EXPECTED = 5


def chi_square_p_value(reference: Counts, live: Counts) -> float:
    """Takes the counts by category, and pools the rare ones. Neither set may be empty."""
    reference, live = pool_rare(reference, live)
    if len(live) < 2:
        return 1.0
    n = _total(reference)
    m = _total(live)
    deviations = live * float(n) - reference * float(m)
    statistic = (deviations**2 / (reference + live)).sum() / (n * m)
    return float(chdtrc(len(live) - 1, statistic))


def pool_rare(reference: Counts, live: Counts) -> tuple[Counts, Counts]:
    """Both sets of counts, with the categories too rare for the test pooled into a last one.

    If that is still too rare, the next rarest joins it. Only totals decide, so no side is favoured.
    """
    totals = reference + live
    n = _total(reference)
    m = _total(live)
    least = _LEAST_EXPECTED * (n + m) / min(n, m)
    is_common = totals >= least
    rest = n + m - _total(totals[is_common])
    if not rest:
        return reference[is_common], live[is_common]
    if rest < least and is_common.any():
        next_rarest = np.where(is_common, totals, n + m).argmin()
        is_common[next_rarest] = False
    pooled_reference = np.append(reference[is_common], reference[~is_common].sum())
    pooled_live = np.append(live[is_common], live[~is_common].sum())
    return pooled_reference, pooled_live


def _total(counts: Counts) -> int:
    """For a few categories, this is several times as fast as NumPy's sum."""
    total: int = sum(counts.tolist())
    return total
