"""A reference as a run of ordinary windows, and their places in a daily or weekly cycle."""

from dataclasses import dataclass
from typing import Self
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftseal.contracts.policy.features import Cycle
from driftseal.contracts.policy.window import WindowPolicy
from driftseal.contracts.time import DAY, HOUR, parse_duration, to_datetime, to_instant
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
        earliest = int(layout.event_times(rows).min())
        offsets = [0]
        if self.step < DAY and self.zone:
            local = to_datetime(earliest).astimezone(ZoneInfo(self.zone))
            offsets = [to_instant(local.replace(tzinfo=None)) - earliest]
        elif self.step < DAY:
            offsets += [-HOUR, HOUR]
        start = earliest - earliest % HOUR
        return list(dict.fromkeys((start + offset) % self.length // self.step for offset in offsets))


class History:
    def __init__(self, reference: pa.Table) -> None:
        keys = [name for name in (layout.REFERENCE_WINDOW, layout.EVENT_TIME) if name in reference.schema.names]
        self.rows = reference.sort_by([(key, "ascending") for key in keys]) if keys else reference
        self.bounds: NDArray[np.int64] = np.zeros(1, np.int64)  # each window's first row, then the end of the last
        if layout.REFERENCE_WINDOW in keys:
            self.bounds = np.flatnonzero(np.diff(self.rows[layout.REFERENCE_WINDOW].to_numpy(), prepend=-1, append=-1))

    @property
    def sizes(self) -> NDArray[np.int64]:
        return np.diff(self.bounds)

    def phases(self, phases: Phases) -> list[int | None]:
        """Of each window."""
        return [phases.at(self.rows.slice(start, 1)) for start in self.bounds[:-1].tolist()]
