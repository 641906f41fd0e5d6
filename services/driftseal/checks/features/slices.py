"""A gross change in one feature that lives in one category, or in one pair of categories.

Slices and cuts are chosen from the reference alone, and a p-value pays for every one of them.
"""

import math
from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftseal.checks.common_slices import LEAST_SHARE, SliceMembers, common_slices
from driftseal.checks.features.feature import Signal
from driftseal.checks.features.result import SliceChanged
from driftseal.detectors import bitsets
from driftseal.detectors.shares import change_p_value
from driftseal.rows import layout
from driftseal.rows.coded import CodedRows
from driftseal.rows.column import Floats, Texts

Counts = NDArray[np.int64]

FEWEST_ROWS = 300  # in a smaller window, a slice that could be judged shows in the whole
FEWEST_TO_CALIBRATE = FEWEST_ROWS // 3  # runs of rows are up to three times shorter than a window

_SAMPLE = 2_000
_REFERENCE_SAMPLE = 16_000
_NEARLY_ALL = 0.9  # of a slice's rows. No ordinary windows excuse the loss of so many values.
_MOST_SHARE = 0.5
_MOST_SLICES = 160
_FEWEST_IN_SLICE = 8
_FEWEST_IN_REFERENCE = 20
_QUANTILES = np.array([1, 3, 5, 7]) / 8
_CUTS = len(_QUANTILES) + 1  # the last has every usable value below it
_RANGES = math.comb(_CUTS + 2, 2)


class SliceScan:
    """The reference's larger slices, and how each feature is distributed within each."""

    def __init__(
        self, reference: CodedRows, features: Mapping[str, pa.ChunkedArray], least_distance: float
    ) -> None:
        self._least_distance = least_distance
        columns = [name for name in reference.columns if name.startswith(layout.categorical(""))]
        found = common_slices(reference, columns, LEAST_SHARE, _MOST_SHARE)[:_MOST_SLICES]
        self._slices = [terms for terms, _ in found]
        self._members = SliceMembers(self._slices)
        self._known: dict[str, Texts] = {}
        self._cuts: dict[str, Floats] = {}
        if not self._slices:
            return
        for name, values in features.items():
            column = reference.shared(values)
            if column.is_text:
                self._known[name] = Texts.listing(column.texts.names)
                self._cuts[name] = _cuts_of_categories(column.texts)
            else:
                self._cuts[name] = _cuts_of_numbers(column.numbers)
        self._row_of = {name: at for at, name in enumerate(features)}
        self._before, self._sizes = self._tabulate(reference, features, _REFERENCE_SAMPLE)

    def read(
        self, rows: CodedRows, features: Mapping[str, pa.ChunkedArray], calibrating: bool
    ) -> Iterator[tuple[str, Signal]]:
        """Each feature's most changed slice. Unless calibrating, only if it reaches the floor."""
        if not self._slices or not features:
            return
        after, sizes = self._tabulate(rows, features, _SAMPLE)
        before = self._before[:, [self._row_of[name] for name in features]]
        changes = _shares(after, sizes)
        changes -= _shares(before, self._sizes)
        distances = _widest(changes)
        distances *= (sizes >= _FEWEST_IN_SLICE) & (self._sizes >= _FEWEST_IN_REFERENCE)
        if not calibrating and distances.max() < self._least_distance:
            return
        # A slice must move both by itself and against the whole window, which is the last one.
        distances = np.minimum(distances, _widest(changes - changes[..., -1:]))
        if not calibrating:
            distances[distances < self._least_distance] = 0
        # A storm moves a slice's values as far as a fault does, but seldom takes them all away.
        emptied = np.minimum(distances, changes[-1, :, -1:] - changes[-1])
        weights = distances**2 * np.sqrt(sizes / sizes[-1])
        for row, (name, at) in enumerate(zip(features, weights.argmax(axis=1), strict=True)):
            distance = distances.item(row, at)
            if not distance and not calibrating:
                continue
            steps = np.array([0, *changes[:, row, at], 0])
            ends = sorted([int(steps.argmin()), int(steps.argmax())])
            usual = _between(before[:, row, at], self._sizes.item(at), *ends)
            seen = _between(after[:, row, at], sizes.item(at), *ends)
            alone = change_p_value(usual, self._sizes.item(at), seen, sizes.item(at))
            is_emptied = not calibrating and emptied[row, at] >= _NEARLY_ALL
            signal = Signal(
                effect=distance * sizes.item(at) / sizes.item(-1),
                reaches_floor=distance >= self._least_distance,
                p_value=min(1.0, alone * _RANGES * len(self._slices)),
                measures=(math.inf if is_emptied else weights.item(row, at),),
                explain=partial(self._explain, int(at), distance),
            )
            yield name, signal

    def _explain(self, at: int, distance: float) -> SliceChanged:
        return SliceChanged(terms=self._slices[at], distance=round(distance, 6))

    def _tabulate(
        self, rows: CodedRows, features: Mapping[str, pa.ChunkedArray], most: int
    ) -> tuple[Counts, Counts]:
        """The rows below each cut, by cut, feature and slice; and the rows of each slice."""
        places = rows.sample(most) if rows.count > most else np.arange(rows.count)
        everything = np.ones((1, len(places)), bool)
        slices = bitsets.pack(np.concatenate([self._members.of(rows, places), everything]))
        below = np.empty((_CUTS, len(features), len(places)), bool)
        for at, (name, values) in enumerate(features.items()):
            column = rows.shared(values)
            cuts = self._cuts[name][:, None]
            if column.is_text:
                codes = column.texts.at(places).like(self._known[name]).codes
                np.less(codes, cuts, out=below[:, at])
            else:
                np.less(column.numbers.take(places), cuts, out=below[:, at])
        sets = bitsets.pack(below).reshape(_CUTS * len(features), -1)
        counts = bitsets.count_shared(sets, slices).reshape(_CUTS, len(features), -1)
        return counts, bitsets.count(slices)


def _cuts_of_numbers(values: Floats) -> Floats:
    """Just over four quantiles, so that a common value at another precision stays on its side."""
    ordered = np.sort(values[np.isfinite(values)])
    if not len(ordered):
        return np.full(_CUTS, np.inf)
    quantiles = ordered[(_QUANTILES * len(ordered)).astype(np.intp)]
    with np.errstate(over="ignore"):
        padded = np.append(ordered, ordered[-1] + abs(ordered[-1]) / 100 + 1e-9)
    following = padded[ordered.searchsorted(quantiles, "right")]
    return np.append(quantiles / 2 + following / 2, np.inf)


def _cuts_of_categories(texts: Texts) -> Floats:
    """Among the categories, commonest first. Those that the reference lacks come after all."""
    places = texts.counts.cumsum().searchsorted(_QUANTILES * len(texts.codes))
    return np.append(places + 1.0, len(texts.names))


def _shares(counts: Counts, sizes: Counts) -> Floats:
    return counts / np.maximum(sizes, 1)


def _widest(changes: Floats) -> Floats:
    """The greatest change in the share of rows between any two cuts: Kuiper's distance."""
    widest: Floats = changes.max(axis=0, initial=0) - changes.min(axis=0, initial=0)
    return widest


def _between(below: Counts, rows: int, low: int, high: int) -> int:
    totals = [0, *below.tolist(), rows]
    return int(totals[high] - totals[low])
