"""What the order and spread of a column's values show, whatever it is named."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Numbers = NDArray[np.float64]

FEWEST_ROWS = 20  # among fewer, a pattern is no evidence
NEARLY_ALL = 0.9  # a share that allows for some stray rows


def true_share(flags: pa.Array) -> float:
    return float(flags.true_count / len(flags))


def matching_share(text: pa.Array, pattern: str) -> float:
    return true_share(pc.match_substring_regex(text, pattern))


def are_whole(numbers: Numbers) -> bool:
    return bool((numbers == np.floor(numbers)).all())


def monotone_share(numbers: NDArray[np.number]) -> float:
    """The share of steps from row to row that do not go against the commoner direction."""
    steps = np.diff(numbers)
    if not len(steps):
        return 1.0
    return float(max((steps >= 0).mean(), (steps <= 0).mean()))


def follows_the_rows(values: pa.Array) -> bool:
    """Whether the rows are, nearly, sorted by these values."""
    try:
        ranks = pc.rank(values.drop_null(), tiebreaker="dense").cast(pa.int64())
    except pa.ArrowNotImplementedError:  # a type without an order, such as an interval
        return False
    return monotone_share(ranks.to_numpy()) > NEARLY_ALL


def comes_in_runs(values: NDArray[np.number]) -> bool:
    """Whether the value changes far less often than it would if the rows were shuffled.

    Equal neighbours alone show nothing: a rare flag has them in any order.
    """
    _, counts = np.unique(values, return_counts=True)
    shares = counts / len(values)
    changes_if_shuffled = (1 - (shares**2).sum()) * (len(values) - 1)
    return bool(3 * np.count_nonzero(np.diff(values)) < changes_if_shuffled)


def is_evenly_spread(numbers: Numbers) -> bool:
    """Keys and times fill their range. Measurements crowd about a centre, or have a long tail."""
    least, lower_quartile, upper_quartile, greatest = np.quantile(numbers, (0, 0.25, 0.75, 1))
    return bool(upper_quartile - lower_quartile > 0.35 * (greatest - least))
