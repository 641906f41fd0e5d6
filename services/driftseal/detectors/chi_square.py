"""Pearson's test that two sets of counts come from one distribution."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

_LEAST_EXPECTED = 5


def chi_square_p_value(reference: NDArray[np.int64], live: NDArray[np.int64], pooled: int | None = None) -> float:
    """Categories too rare for the approximation are pooled, and joined to the next rarest if still too rare.

    `pooled` is the place of a bucket that already holds rare values, which joins them whatever its size.
    """
    totals, counts = (reference + live).tolist(), live.tolist()
    n, m = sum(totals) - sum(counts), sum(counts)
    least = _LEAST_EXPECTED * (n + m) / min(n, m)
    places = [at for at, total in enumerate(totals) if total >= least and at != pooled]
    common, in_common = [totals[at] for at in places], [counts[at] for at in places]
    rest, in_rest = n + m - sum(common), m - sum(in_common)
    if 0 < rest < least and common:
        rarest = common.index(min(common))
        rest, in_rest = rest + common.pop(rarest), in_rest + in_common.pop(rarest)
    cells = [(total, seen) for total, seen in zip([*common, rest], [*in_common, in_rest], strict=True) if total]
    if len(cells) < 2:
        return 1.0
    statistic = sum([(seen * (n + m) - total * m) ** 2 / total for total, seen in cells]) / (n * m)
    return float(chdtrc(len(cells) - 1, statistic))
