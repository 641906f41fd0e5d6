"""What a reference shows of ordinary windows: their length, their cycle and how they vary."""

import math
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy.special import fdtrc

from driftseal.checks.calibration.history import (
    FEWEST_IN_PHASE,
    FEWEST_WINDOWS,
    Phases,
    ReferenceHistory,
)
from driftseal.checks.draft import Draft
from driftseal.contracts.time import parse_duration
from driftseal.contracts.window_policy import WindowPolicy
from driftseal.detectors.rank_correlation import coarse_ranks, octiles
from driftseal.rows import layout
from driftseal.rows.cut import window_starts

LENGTHS = ("1h", "1d", "1w", "1mo", "3mo", "12mo")
_WEEK = parse_duration("1w")
_STEP_SLACK = 1.05  # a month may be longer than the mean one
_ROWS_WANTED = 50
_FEWEST_TO_JUDGE = 20  # the suggested `minimum_live_rows`
_MOST_THIN_SHARE = 0.1
_FEWEST_FOR_RUNS = 150
_SURE = 1e-5  # a p-value that independent rows do not reach
_CYCLES = {"1d": "daily", "1w": "weekly"}


def window_length(times: NDArray[np.int64], cycle: str | None = None) -> str:
    """The shortest length whose windows are seldom too thin to judge, and at most a week.

    It is longer only where the times are coarser, as monthly dates are. A `cycle` asks for windows
    within it, so thin nights or weekends are then accepted.
    """
    steps = np.diff(np.unique(times))
    usual_step = np.median(steps) if len(steps) else 0
    for name in LENGTHS:
        length = parse_duration(name)
        if usual_step > _STEP_SLACK * length:
            continue
        if length >= _WEEK:
            return name
        starts, sizes = np.unique(window_starts(times, length), return_counts=True)
        if np.median(sizes) < _ROWS_WANTED:
            continue
        if cycle or _thin_share(starts, sizes, length) <= _MOST_THIN_SHARE:
            return name
    return LENGTHS[-1]


def _thin_share(starts: NDArray[np.int64], sizes: NDArray[np.intp], length: int) -> float:
    """The share of windows, empty ones included, that have too few rows to judge."""
    gaps = np.diff(starts)
    # Nights and weekends come again. A longer gap is a hole in the reference.
    empty = int((gaps[gaps <= _WEEK] // length - 1).sum())
    # The reference may begin and end within a window.
    thin = np.count_nonzero(sizes[1:-1] < _FEWEST_TO_JUDGE)
    return float((empty + thin) / (empty + len(sizes)))


def choose_calibration(
    draft: Draft, alpha: float, window: WindowPolicy, cycle: str | None, dated: bool
) -> None:
    """Sets the draft's calibration, if the reference allows one, and adds notes for the user.

    `dated` says that parts of a date show the rows to be in order of time.
    """
    history = ReferenceHistory(draft.rows)
    windows = len(history.sizes)
    needed = math.ceil(1 / alpha)
    if windows < FEWEST_WINDOWS:
        if windows:
            draft.notes.append(
                "The reference is too short to calibrate on: "
                f"it has {windows} of {needed:,} windows."
            )
        _calibrate_on_row_order(draft, history, in_time_order=dated or windows > 0)
        return

    draft.calibration = {"on": "windows", "cycle": cycle}
    draft.reasons["calibration"] = f"The reference has {windows:,} ordinary windows."
    if windows < needed:
        draft.notes.append(
            f"The reference is too short for alpha = {alpha:g}: it has {windows} windows, and "
            f"{needed:,} would show that rate. The limits are extrapolated, so they are wider and "
            "less sure."
        )
    found = None if cycle else _strongest_cycle(history, window)
    if found:
        draft.notes.append(
            f"The reference has a {_CYCLES[found]} cycle, and the limits allow for all of it. "
            f'If live rows will carry their true times, cycle = "{found}" makes them sharper.'
        )


def _calibrate_on_row_order(draft: Draft, history: ReferenceHistory, in_time_order: bool) -> None:
    if len(draft.rows) < _FEWEST_FOR_RUNS:
        return
    columns = dict(_ranked_columns(history.rows))
    if not any(_runs_differ(ranks, _SURE / len(columns)) for ranks in columns.values()):
        return
    sort_keys = (name for name in columns if _is_sorted(draft.rows[name]))
    sort_key = None if in_time_order else next(sort_keys, None)
    if sort_key:
        draft.notes.append(
            f"The reference is sorted by {sort_key.partition('.')[2]}, so it does not show how "
            "windows vary. If the data changes by the hour or season, give its time column."
        )
        return
    why = "Neighbouring rows are alike, so their order is taken for that of time."
    draft.calibration = {"on": "row_order"}
    draft.reasons["calibration"] = why
    draft.notes.append(f"{why} The limits allow for the differences between runs of rows.")


def _ranked_columns(rows: pa.Table) -> Iterator[tuple[str, NDArray[np.float32]]]:
    """The features, label and score. Categories are ranked by their spelling."""
    for name in rows.schema.names:
        is_feature = name.startswith((layout.numeric(""), layout.categorical("")))
        if not is_feature and name not in (layout.LABEL, layout.SCORE):
            continue
        column = rows[name]
        if column.type == pa.string():
            column = pc.rank(column.fill_null(""), tiebreaker="dense").cast(pa.float64())
        values = column.to_numpy()
        ranks = np.empty(len(rows), np.float32)
        coarse_ranks(values, octiles(np.sort(values[np.isfinite(values)])), ranks)
        yield name, ranks


def _is_sorted(column: pa.ChunkedArray) -> bool:
    """Categories are sorted if each has one run of rows, whatever the order of the runs."""
    if column.type == pa.string():
        column = column.combine_chunks().dictionary_encode("encode").indices.cast(pa.float64())
    values = column.to_numpy()
    steps = np.diff(values[np.isfinite(values)])
    return bool(steps.any() and ((steps >= 0).all() or (steps <= 0).all()))


def _runs_differ(ranks: NDArray[np.float32], alpha: float) -> bool:
    """Whether runs of consecutive rows, of any of several sizes, differ by more than chance."""
    rows = np.arange(len(ranks))
    for runs in (10, 100, 1_000, 10_000):
        if runs * 10 <= len(ranks) and _anova(ranks, rows * runs // len(ranks)) < alpha:
            return True
    return False


def _strongest_cycle(history: ReferenceHistory, window: WindowPolicy) -> str | None:
    """The weekly cycle if it explains more than the daily one does; else that one, or None."""
    if layout.EVENT_TIME not in history.rows.schema.names:
        return None
    window_of_row = np.repeat(np.arange(len(history.sizes)), history.sizes)
    series = [np.log(history.sizes)]
    for _, ranks in _ranked_columns(history.rows):
        series.append(np.bincount(window_of_row, ranks) / history.sizes)

    found = None
    for cycle in ("1d", "1w"):
        phases = history.phases(Phases.of(cycle, window))
        distinct, groups = np.unique(np.array(phases), return_inverse=True)
        if len(distinct) < 2 or len(groups) < FEWEST_IN_PHASE * len(distinct):
            continue
        if min(_anova(values, groups) for values in series) < _SURE / len(series):
            found = cycle
        series = [values - _group_means(values, groups)[groups] for values in series]
    return found


def _group_means(values: NDArray[np.floating], groups: NDArray[np.intp]) -> NDArray[np.floating]:
    return np.bincount(groups, values) / np.bincount(groups)


def _anova(values: NDArray[np.floating], groups: NDArray[np.intp]) -> float:
    """The p-value of a one-way analysis of variance. Groups count from 0, and none is empty."""
    sizes = np.bincount(groups)
    centred = values.astype(np.float64) - values.mean(dtype=np.float64)
    total = float((centred**2).sum())
    if total < 1e-9:
        return 1.0
    between = float((np.bincount(groups, centred) ** 2 / sizes).sum())
    within = max(total - between, 1e-12)
    between_degrees = len(sizes) - 1
    within_degrees = len(values) - len(sizes)
    ratio = between / between_degrees / (within / within_degrees)
    return float(fdtrc(between_degrees, within_degrees, ratio))
