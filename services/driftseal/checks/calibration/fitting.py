"""Each ordinary window is measured against a reference that lacks it and its neighbours, as a live one will be."""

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
)
from driftseal.checks.calibration.limits import CYCLE, VERSION, WINDOWS
from driftseal.checks.calibration.policy import Calibration
from driftseal.checks.calibration.variation import SURE, SUSPICIOUS, excess_variation
from driftseal.checks.check import Arrays
from driftseal.contracts.window_policy import WindowPolicy
from driftseal.detectors.tail import fit_tails

_FOLDS = 10
_WINDOWS_A_FOLD = 150
_RUNS_A_FOLD = 10
_SHORTEST_RUN = 15
_UNSEEN = 4


class Observation(NamedTuple):
    key: str
    p_value: float
    measures: tuple[float, ...]
    leader: (
        str | None
    )  # the key of a signal, whose first measure is a distance, that this one varies with


Observer = Callable[[pa.Table], Iterable[Observation]]
_Seen = list[tuple[Observation, int | None]]  # each with its window's phase
_Tails = dict[str, tuple[NDArray[np.float64], NDArray[np.float64]]]


def calibrate(
    reference: pa.Table,
    rules: Calibration,
    window: WindowPolicy | None,
    observer: Callable[[pa.Table], Observer],
) -> Arrays:
    """Limits for the reference's windows and, for live windows of another size, for runs of rows of several lengths."""
    history, phases = (
        ReferenceHistory(reference),
        Phases.of(rules.cycle, window) if rules.cycle else None,
    )
    rows, sizes = history.rows, history.sizes
    if windowed := rules.on == "windows" and len(sizes) >= FEWEST_WINDOWS:
        cuts = history.bounds[
            np.linspace(0, len(sizes), min(_FOLDS, len(sizes)) + 1).round().astype(int)
        ]
    else:
        cuts = np.linspace(0, len(rows), _FOLDS + 1).astype(int)
    longest = len(rows) // _FOLDS
    runs = [run for run in (longest // 3**level for level in range(12)) if run >= _SHORTEST_RUN]
    if not runs and not windowed:
        return {}

    seen: defaultdict[tuple[str, str], _Seen] = defaultdict(list)
    for start, stop in pairwise(cuts.tolist()):
        observe = observer(
            pa.concat_tables([rows.slice(0, start), rows.slice(stop)]).combine_chunks()
        )
        for level, first, count in _spans(start, stop, history.bounds if windowed else None, runs):
            part = rows.slice(first, count)
            phase = phases.at(part) if phases and level == WINDOWS else None
            for observation in observe(part):
                seen[level, observation.key].append((observation, phase))

    prepared: Arrays = {
        "runs": np.array(runs[::-1], np.int64),
        "sizes": sizes if windowed else sizes[:0],
    }
    prepared["rows"] = np.array(len(rows))
    prepared["version"] = np.array(VERSION)
    tails = _fit(seen)
    if phases:
        prepared["phases"] = np.array([phases.length, phases.step])
    return prepared | {
        "keys": np.array(list(tails), str),
        "widths": np.array([len(centres) for centres, _ in tails.values()], np.int64),
        "tails": np.hstack([np.empty((2, 0)), *tails.values()]),
    }


def _fit(seen: dict[tuple[str, str], _Seen]) -> _Tails:
    """Where windows vary no more than chance has them do, the test on rows holds, and is sharper than any limit."""
    excess = {
        place: excess_variation([each.p_value for each, _ in observations])
        for place, observations in seen.items()
    }
    unsteady, tails = {key for (_, key), score in excess.items() if score > SURE}, {}
    for (level, key), observations in seen.items():
        leader, count = observations[0][0].leader, len(observations)
        if count < FEWEST_WINDOWS or not (
            unsteady & {key, leader} or excess[level, key] > SUSPICIOUS
        ):
            continue
        samples, least = np.array([each.measures for each, _ in observations]), 0.0
        if leader in unsteady and (
            distances := [each.measures[0] for each, _ in seen.get((level, leader), ())]
        ):
            # What no window has shown yet, the next may: the more so, the fewer and less alike they are.
            least = _UNSEEN * sum(distances) / len(distances) / count
        tails[f"{level}/{key}"] = fit_tails(samples, least)
        phases = np.array([-1 if phase is None else phase for _, phase in observations])
        tails |= _by_phase(key, samples, phases, least)
    return tails


def _spans(
    start: int, stop: int, bounds: NDArray[np.int64] | None, runs: list[int]
) -> Iterator[tuple[str, int, int]]:
    """The level, first row and length of each sample of a fold."""
    if bounds is not None:
        windows = list(pairwise(bounds[(bounds >= start) & (bounds <= stop)].tolist()))
        for at in np.unique(np.linspace(0, len(windows) - 1, _WINDOWS_A_FOLD).round().astype(int)):
            yield WINDOWS, windows[at][0], windows[at][1] - windows[at][0]
    for run in runs:
        length = min(run, stop - start)
        for first in np.linspace(start, stop - length, min(_RUNS_A_FOLD, (stop - start) // length)):
            yield str(run), int(first), length


def _by_phase(
    key: str, samples: NDArray[np.float64], phases: NDArray[np.int64], least: float
) -> _Tails:
    """One tail for all phases, about each phase's own mean."""
    members = {at: samples[phases == at] for at in np.unique(phases[phases >= 0]).tolist()}
    members = {at: own for at, own in members.items() if len(own) >= FEWEST_IN_PHASE}
    if len(members) < 2:
        return {}
    left_out = [(own - own.mean(axis=0)) * len(own) / (len(own) - 1) for own in members.values()]
    centres, spreads = fit_tails(np.vstack(left_out), least)
    # A phase that varies more than most, such as a thin night, keeps its own spread.
    return {
        f"{CYCLE}{at}/{key}": (
            own.mean(axis=0) + centres,
            np.maximum(spreads, residuals.std(axis=0)),
        )
        for (at, own), residuals in zip(members.items(), left_out, strict=True)
    }
