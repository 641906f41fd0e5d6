"""Fits the limits of ordinary windows, by cross-validation on the reference.

Each window is measured against a reference that lacks it and its neighbours, as a live one is.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftseal.checks.calibration.history import (
    FEWEST_IN_PHASE,
    FEWEST_WINDOWS,
    Phases,
    ReferenceHistory,
    evenly_spaced,
)
from driftseal.checks.calibration.limits import PHASE, VERSION, WINDOWS
from driftseal.checks.calibration.policy import Calibration
from driftseal.checks.calibration.variation import SURE, SUSPICIOUS, excess_variation
from driftseal.checks.check import Arrays
from driftseal.contracts.window_policy import WindowPolicy
from driftseal.detectors.tail import fit_tails

_FOLDS = 10
_WINDOWS_A_FOLD = 150
_RUNS_A_FOLD = 10
_SHORTEST_RUN = 15
_RUN_RATIO = 3  # of each length of run to the next shorter
_MOST_RUN_LENGTHS = 12
_UNSEEN_ALLOWANCE = 4
_NO_PHASE = -1


class Observation(NamedTuple):
    """What one test saw of one feature in one ordinary window."""

    key: str
    p_value: float
    measures: tuple[float, ...]
    leader: str | None  # the key of a signal that this one varies with, led by a distance


Observer = Callable[[pa.Table], Iterable[Observation]]
_Seen = list[tuple[Observation, int]]  # each with its window's phase
_SeenByLevelAndKey = dict[tuple[str, str], _Seen]
_Tails = dict[str, tuple[NDArray[np.float64], NDArray[np.float64]]]  # centres and spreads


def calibrate(
    reference: pa.Table,
    rules: Calibration,
    window: WindowPolicy | None,
    observer: Callable[[pa.Table], Observer],
) -> Arrays:
    """The limits that `OrdinaryWindows` reads. Empty if the reference is too small for any.

    `observer` takes a part of the reference, and returns what measures a window against it.
    Runs of rows are measured as well as windows, for live windows of another size.
    """
    history = ReferenceHistory(reference)
    rows = history.rows
    sizes = history.sizes
    phases = Phases.of(rules.cycle, window) if rules.cycle else None
    runs = _run_lengths(len(rows))
    has_windows = rules.on == "windows" and len(sizes) >= FEWEST_WINDOWS
    if has_windows:
        bounds = history.bounds
        folds = min(_FOLDS, len(sizes))
        cuts = bounds[evenly_spaced(len(bounds), folds + 1)]
    elif runs:
        bounds = None
        cuts = np.linspace(0, len(rows), _FOLDS + 1).astype(int)
    else:
        return {}

    seen: _SeenByLevelAndKey = defaultdict(list)
    for start, stop in pairwise(cuts.tolist()):
        other_folds = pa.concat_tables([rows.slice(0, start), rows.slice(stop)])
        observe = observer(other_folds.combine_chunks())
        for level, first, count in _samples(start, stop, bounds, runs):
            sample = rows.slice(first, count)
            phase = _phase_of(sample, phases) if level == WINDOWS else _NO_PHASE
            for observation in observe(sample):
                seen[level, observation.key].append((observation, phase))

    tails = _fit(seen)
    prepared: Arrays = {
        "runs": np.array(runs[::-1], np.int64),
        "sizes": sizes if has_windows else sizes[:0],
        "rows": np.array(len(rows)),
        "version": np.array(VERSION),
    }
    if phases:
        prepared["phases"] = np.array([phases.length, phases.step])
    prepared["keys"] = np.array(list(tails), str)
    prepared["widths"] = np.array([len(centres) for centres, _ in tails.values()], np.int64)
    prepared["tails"] = np.hstack([np.empty((2, 0)), *tails.values()])
    return prepared


def _run_lengths(rows: int) -> list[int]:
    """The longest first, which is a whole fold."""
    longest = rows // _FOLDS
    lengths = [longest // _RUN_RATIO**step for step in range(_MOST_RUN_LENGTHS)]
    return [length for length in lengths if length >= _SHORTEST_RUN]


def _phase_of(sample: pa.Table, phases: Phases | None) -> int:
    phase = phases.at(sample) if phases else None
    return _NO_PHASE if phase is None else phase


def _samples(
    start: int, stop: int, bounds: NDArray[np.int64] | None, runs: list[int]
) -> Iterator[tuple[str, int, int]]:
    """The level, first row and length of each sample of a fold."""
    if bounds is not None:
        own_bounds = bounds[(bounds >= start) & (bounds <= stop)]
        windows = list(pairwise(own_bounds.tolist()))
        for at in np.unique(evenly_spaced(len(windows), _WINDOWS_A_FOLD)):
            first, end = windows[at]
            yield WINDOWS, first, end - first
    for run in runs:
        length = min(run, stop - start)
        count = min(_RUNS_A_FOLD, (stop - start) // length)
        for first in np.linspace(start, stop - length, count):
            yield str(run), int(first), length


def _fit(seen: _SeenByLevelAndKey) -> _Tails:
    """A tail for each signal that varies more than chance allows.

    For the others, the test's own p-value holds, and is sharper than any limit.
    """
    excess = {}
    for level_and_key, observations in seen.items():
        excess[level_and_key] = excess_variation([each.p_value for each, _ in observations])
    unsteady = {key for (_, key), score in excess.items() if score > SURE}  # at any level

    tails: _Tails = {}
    for (level, key), observations in seen.items():
        leader = observations[0][0].leader
        varies = key in unsteady or leader in unsteady or excess[level, key] > SUSPICIOUS
        if not varies or len(observations) < FEWEST_WINDOWS:
            continue
        least_spread = 0.0
        if leader in unsteady:
            least_spread = _least_spread(seen.get((level, leader), []), len(observations))
        measures = np.array([each.measures for each, _ in observations])
        phases = np.array([phase for _, phase in observations])
        tails[f"{level}/{key}"] = fit_tails(measures, least_spread)
        tails |= _fit_by_phase(key, measures, phases, least_spread)
    return tails


def _least_spread(of_leader: _Seen, windows: int) -> float:
    """Room for what no window has shown yet: the more, the fewer and less alike they are."""
    distances = [each.measures[0] for each, _ in of_leader]
    if not distances:
        return 0.0
    return _UNSEEN_ALLOWANCE * sum(distances) / len(distances) / windows


def _fit_by_phase(
    key: str, measures: NDArray[np.float64], phases: NDArray[np.int64], least_spread: float
) -> _Tails:
    """One tail is fitted for all phases together, and then moved to each phase's own mean."""
    means = {}
    residuals = {}
    for phase in np.unique(phases[phases != _NO_PHASE]).tolist():
        own = measures[phases == phase]
        if len(own) >= FEWEST_IN_PHASE:
            means[phase] = own.mean(axis=0)
            # Each window's distance from the mean of the others.
            residuals[phase] = (own - means[phase]) * len(own) / (len(own) - 1)
    if len(means) < 2:
        return {}

    centres, spreads = fit_tails(np.vstack(list(residuals.values())), least_spread)
    tails = {}
    for phase, mean in means.items():
        # A phase that varies more than most, such as a thin night, keeps its own spread.
        own_spreads = np.maximum(spreads, residuals[phase].std(axis=0))
        tails[f"{PHASE}{phase}/{key}"] = (mean + centres, own_spreads)
    return tails
