"""What a reference shows of ordinary windows: by a list, by its times, or only by the order of its rows."""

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
_STEP_SLACK = 1.05  # a month may be longer than the mean one
_ROWS_WANTED = 50
_FEWEST_FOR_RUNS = 150
_SURE = 1e-5  # a p-value that independent rows do not reach
_CYCLES = {"1d": "daily", "1w": "weekly"}


def window_length(times: NDArray[np.int64]) -> str:
    """The shortest whose windows usually have enough rows, and that the times are fine enough for."""
    steps = np.diff(np.unique(times))
    usual_step = np.median(steps) if len(steps) else 0
    fine_enough = [
        length for length in LENGTHS if usual_step <= _STEP_SLACK * parse_duration(length)
    ]
    for length in fine_enough:
        _, sizes = np.unique(window_starts(times, parse_duration(length)), return_counts=True)
        if np.median(sizes) >= _ROWS_WANTED or parse_duration(length) >= parse_duration("1w"):
            return length
    return LENGTHS[-1]


def choose_calibration(
    draft: Draft, alpha: float, window: WindowPolicy, cycle: str | None, dated: bool
) -> None:
    """`dated` says that a column of dates, or of their parts, shows the rows to be in order of time."""
    history = ReferenceHistory(draft.rows)
    windows, needed = len(history.sizes), math.ceil(1 / alpha)
    if windows >= FEWEST_WINDOWS:
        draft.calibration, why = (
            {"on": "windows", "cycle": cycle},
            f"The reference has {windows:,} ordinary windows.",
        )
        if windows < needed:
            draft.notes.append(
                f"The reference is too short for alpha = {alpha:g}: it has {windows} windows, and {needed:,} would "
                "show that rate. The limits are extrapolated, so they are wider and less sure."
            )
        if not cycle and (found := _strongest_cycle(history, window)):
            draft.notes.append(
                f"The reference has a {_CYCLES[found]} cycle, and the limits allow for all of it. If live rows will "
                f'carry their true times, cycle = "{found}" makes them sharper.'
            )
    else:
        if windows:
            draft.notes.append(
                f"The reference is too short to calibrate on: it has {windows} of {needed:,} windows."
            )
        columns = dict(_ranked_columns(history.rows)) if len(draft.rows) >= _FEWEST_FOR_RUNS else {}
        if not any(_comes_in_runs(ranks, _SURE / len(columns)) for ranks in columns.values()):
            return
        if not (windows or dated) and (
            key := next(filter(lambda name: _is_sorted(draft.rows[name]), columns), None)
        ):
            draft.notes.append(
                f"The reference is sorted by {key.partition('.')[2]}, so it does not show how windows vary. "
                "If the data changes by the hour or season, give its time column."
            )
            return
        draft.calibration = {"on": "row_order"}
        why = "Neighbouring rows are alike, so their order is taken for that of time."
        draft.notes.append(f"{why} The limits allow for the differences between runs of rows.")
    draft.reasons["calibration"] = why


def _ranked_columns(rows: pa.Table) -> Iterator[tuple[str, NDArray[np.float32]]]:
    for name in rows.schema.names:
        if name.startswith((layout.numeric(""), layout.categorical(""))) or name in (
            layout.LABEL,
            layout.SCORE,
        ):
            values, ranks = (
                _as_numbers(rows[name], by_appearance=False),
                np.empty(len(rows), np.float32),
            )
            coarse_ranks(values, octiles(np.sort(values[np.isfinite(values)])), ranks)
            yield name, ranks


def _as_numbers(column: pa.ChunkedArray, by_appearance: bool) -> NDArray[np.float64]:
    """Categories are numbered by their spelling, or as they first appear, which rises in any order."""
    if column.type == pa.string() and not by_appearance:
        column = pa.chunked_array(
            [pc.rank(column.fill_null(""), tiebreaker="dense").cast(pa.float64())]
        )
    elif column.type == pa.string():
        column = pa.chunked_array(
            [column.combine_chunks().dictionary_encode("encode").indices.cast(pa.float64())]
        )
    values: NDArray[np.float64] = column.to_numpy()
    return values


def _is_sorted(column: pa.ChunkedArray) -> bool:
    values = _as_numbers(column, by_appearance=True)
    steps = np.diff(values[np.isfinite(values)])
    return bool(steps.any() and ((steps >= 0).all() or (steps <= 0).all()))


def _comes_in_runs(ranks: NDArray[np.float32], alpha: float) -> bool:
    rows = np.arange(len(ranks))
    counts = [count for count in (10, 100, 1_000, 10_000) if count * 10 <= len(ranks)]
    return any(_p_value_of_groups(ranks, rows * count // len(ranks)) < alpha for count in counts)


def _strongest_cycle(history: ReferenceHistory, window: WindowPolicy) -> str | None:
    """The weekly one, if it tells more than the daily one does."""
    owners = np.repeat(np.arange(len(history.sizes)), history.sizes)
    series = [
        np.bincount(owners, ranks) / history.sizes for _, ranks in _ranked_columns(history.rows)
    ]
    series, found = [np.log(history.sizes), *series], None
    for cycle in ("1d", "1w") if layout.EVENT_TIME in history.rows.schema.names else ():
        groups = np.unique(np.array(history.phases(Phases.of(cycle, window))), return_inverse=True)[
            1
        ]
        if groups.max() and len(groups) >= FEWEST_IN_PHASE * (groups.max() + 1):
            if min(_p_value_of_groups(values, groups) for values in series) < _SURE / len(series):
                found = cycle
            series = [
                values - (np.bincount(groups, values) / np.bincount(groups))[groups]
                for values in series
            ]
    return found


def _p_value_of_groups(values: NDArray[np.floating], groups: NDArray[np.intp]) -> float:
    """Analysis of variance. Groups are numbered from 0, and none is empty."""
    sizes, centred = np.bincount(groups), values.astype(np.float64) - values.mean(dtype=np.float64)
    between, total = (
        float((np.bincount(groups, centred) ** 2 / sizes).sum()),
        float((centred**2).sum()),
    )
    if total < 1e-9:
        return 1.0
    degrees = len(sizes) - 1, len(values) - len(sizes)
    return float(fdtrc(*degrees, between / degrees[0] / (max(total - between, 1e-12) / degrees[1])))
