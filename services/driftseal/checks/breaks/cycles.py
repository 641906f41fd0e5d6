"""Each series' daily or weekly cycle, where the baseline's windows show one."""

import numpy as np

from driftseal.checks.breaks.series import Counts, Floats
from driftseal.checks.calibration.history import FEWEST_IN_PHASE, Phases
from driftseal.contracts.time import DAY, HOUR, WEEK
from driftseal.contracts.window_policy import WindowPolicy

_ERROR_LEFT = 0.85  # a cycle must cut a series' squared error to this share of a simpler one's
_ROUNDS = 3


def phases_of_week(window: WindowPolicy) -> Phases:
    """Hours for windows within a day, days for windows within a week, and otherwise one phase."""
    if window.length < DAY:
        return Phases(WEEK, HOUR, window.zone)
    return Phases(WEEK, DAY if window.length < WEEK else WEEK, window.zone)


def fit_cycles(values: Floats, starts: Counts, week: Phases) -> tuple[Floats, Floats]:
    """`values` has a row for each window, and a column for each series.

    Returns each series' offset in each phase of the week. With it come each window's offsets as
    the other windows alone give them, so that usual moves are not learned from a fit to themselves.
    """
    phase_count = WEEK // week.step
    profile = np.zeros((phase_count, values.shape[1]))
    held_out = np.zeros(values.shape)
    phases = np.array([week.at_instant(start)[0] for start in starts.tolist()])
    periods = [period for period in (DAY, WEEK) if period > week.step]
    least_error = _step_error(values)
    for period in periods:
        steps = period // week.step
        own_phases = phases % steps
        if len(values) < FEWEST_IN_PHASE * len(set(own_phases.tolist())):
            continue
        offsets, own_held_out = _offsets(values, own_phases, steps, (starts - starts[0]) // period)
        error = _step_error(values - own_held_out)
        is_better = error < _ERROR_LEFT * least_error
        profile[:, is_better] = np.tile(offsets, (phase_count // steps, 1))[:, is_better]
        held_out[:, is_better] = own_held_out[:, is_better]
        least_error = np.where(is_better, error, least_error)
    return profile, held_out


def _offsets(values: Floats, phases: Counts, steps: int, turns: Counts) -> tuple[Floats, Floats]:
    """A level for each turn of the cycle and an offset for each phase, fitted in alternation."""
    offsets = np.zeros((steps, values.shape[1]))
    for _ in range(_ROUNDS):
        levels, _ = _group_means(values - offsets[phases], turns, int(turns.max()) + 1)
        detrended = values - levels[turns]
        offsets, counts = _group_means(detrended, phases, steps)
    others = counts[phases] - 1
    held_out = (offsets[phases] * counts[phases] - detrended) / np.maximum(1, others)
    return np.where(counts > 1, offsets, 0), np.where(others > 0, np.nan_to_num(held_out), 0)


def _group_means(values: Floats, groups: Counts, count: int) -> tuple[Floats, Floats]:
    """The mean of each group's rows, and how many values it rests on."""
    sums = np.zeros((count, values.shape[1]))
    counts = np.zeros(sums.shape)
    np.add.at(sums, groups, np.nan_to_num(values))
    np.add.at(counts, groups, ~np.isnan(values))
    return sums / np.maximum(1, counts), counts


def _step_error(values: Floats) -> Floats:
    """How badly the mean of the four windows before foretells each."""
    recent = sum(values[lag : len(values) - 4 + lag] for lag in range(4)) / 4
    errors: Floats = np.nansum((values[4:] - recent) ** 2, axis=0)
    return errors
