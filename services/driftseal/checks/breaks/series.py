"""A series is one statistic of one feature, followed from window to window."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Counts = NDArray[np.int64]
Mask = NDArray[np.bool_]

Statistic = Literal[
    # Of numbers
    "low", "middle", "high", "mean", "size", "spread", "roughness", "correlation", "commonest",
    "far_outside",
    # Of categories
    "share", "unlisted",
    # Of both
    "missing", "missing_alone", "invalid",
    # Of numbers in a slice, against the whole window
    "outside", "constant",
    # Of the window
    "rows",
]  # fmt: skip

WHOLE = -1
NOISE_OF_A_SHARE = 0.5  # on the arcsine scale, its standard error is this over the root of the rows


class Series(NamedTuple):
    feature: str
    statistic: Statistic
    other: str | None = None  # the category of a share, or the second feature of a pair
    slice: int = WHOLE  # its number among the slices that are followed


@dataclass(frozen=True)
class SeriesValues:
    """One window's value of each series. It is NaN where there is nothing to measure."""

    values: Floats
    counts: Floats  # of the rows that each value rests on


def joined(parts: Sequence[SeriesValues]) -> SeriesValues:
    values = np.concatenate([part.values.ravel() for part in parts])
    counts = np.concatenate([part.counts.ravel() for part in parts])
    return SeriesValues(values, counts)


def angle(shares: Floats) -> Floats:
    """Shares on the arcsine scale, where rare and common ones vary alike."""
    angles: Floats = np.arcsin(np.sqrt(shares))
    return angles
