"""A reference as a run of ordinary windows, and their places in a daily or weekly cycle."""

from dataclasses import dataclass
from typing import Self
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftseal.checks.calibration.policy import Cycle
from driftseal.contracts.time import DAY, HOUR, parse_duration, to_datetime, to_instant
from driftseal.contracts.window_policy import WindowPolicy
from driftseal.rows import layout

FEWEST_WINDOWS = 4
FEWEST_IN_PHASE = 3


@dataclass(frozen=True)
class Phases:
    """A cycle, cut into equal steps of local time."""

    length: int
    step: int
    zone: str | None = None

    @classmethod
    def of(cls, cycle: Cycle, window: WindowPolicy | None) -> Self:
        if window is None:
            return cls(parse_duration(cycle), HOUR)
        return cls(parse_duration(cycle), max(HOUR, window.length), window.zone)

    def at(self, rows: pa.Table) -> int | None:
        """The phase of a window, if its rows have times."""
        return next(iter(self.possible(rows)), None)

    def possible(self, rows: pa.Table) -> list[int]:
        """Its phase, and then those that summer time could make it, where the zone is unknown."""
        if layout.EVENT_TIME not in rows.schema.names or not rows.num_rows:
            return []
        return self.at_instant(int(layout.event_times(rows).min()))

    def at_instant(self, instant: int) -> list[int]:
        """As `possible`, for a window that begins then."""
        hour = instant - instant % HOUR
        local_hours = [hour + offset for offset in self._utc_offsets(instant)]
        phases = [local % self.length // self.step for local in local_hours]
        return list(dict.fromkeys(phases))

    def _utc_offsets(self, instant: int) -> list[int]:
        if self.step >= DAY:
            return [0]
        if not self.zone:
            return [0, -HOUR, HOUR]
        local = to_datetime(instant).astimezone(ZoneInfo(self.zone))
        return [to_instant(local.replace(tzinfo=None)) - instant]


class ReferenceHistory:
    """A reference's rows in order of time, and where each of its ordinary windows begins."""

    def __init__(self, reference: pa.Table) -> None:
        keys = time_columns(reference)
        self.rows = reference
        if keys:
            self.rows = reference.sort_by([(key, "ascending") for key in keys])
        self.bounds: NDArray[np.int64] = np.zeros(1, np.int64)
        """Each window's first row, and then the end of the last."""
        if layout.REFERENCE_WINDOW in keys:
            numbers = window_numbers(self.rows)
            self.bounds = np.flatnonzero(np.diff(numbers, prepend=-1, append=-1))

    @property
    def sizes(self) -> NDArray[np.int64]:
        return np.diff(self.bounds)

    def phases(self, phases: Phases) -> list[int | None]:
        """The phase of each window."""
        return [phases.at(self.rows.slice(start, 1)) for start in self.bounds[:-1].tolist()]


def time_columns(reference: pa.Table) -> list[str]:
    """Those of the reference's columns that put its rows in order of time."""
    present = reference.schema.names
    return [name for name in (layout.REFERENCE_WINDOW, layout.EVENT_TIME) if name in present]


def evenly_spaced(length: int, count: int) -> NDArray[np.int64]:
    """`count` indices into a sequence of that length, from its first item to its last."""
    return np.linspace(0, length - 1, count).round().astype(np.int64)


def window_numbers(reference: pa.Table) -> NDArray[np.int64]:
    """Which ordinary window each row is from. All are 0 where the reference does not say."""
    if layout.REFERENCE_WINDOW not in reference.schema.names:
        return np.zeros(len(reference), np.int64)
    numbers: NDArray[np.int64] = reference[layout.REFERENCE_WINDOW].to_numpy()
    return numbers


def ordinary_windows(
    numbers: NDArray[np.int64], most: int, fewest_rows: int, fewest_others: int
) -> list[NDArray[np.bool_]]:
    """Masks of up to `most` windows, spread over the reference, to measure against the other rows.

    Empty if there are too few, or if one holds most of the reference.
    """
    windows, sizes = np.unique(numbers, return_counts=True)
    others = len(numbers) - sizes
    if (others < max(fewest_others, len(numbers) // 2)).any():
        return []
    windows = windows[sizes >= fewest_rows]
    count = min(len(windows), most)
    if count < FEWEST_WINDOWS:
        return []
    chosen = windows[evenly_spaced(len(windows), count)]
    return [numbers == window for window in chosen]
