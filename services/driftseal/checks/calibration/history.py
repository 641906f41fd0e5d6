"""A reference as a run of ordinary windows, and their places in a daily or weekly cycle."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftseal.contracts.policy.features import Cycle
from driftseal.contracts.policy.window import WindowPolicy
from driftseal.contracts.time import parse_duration
from driftseal.rows import layout

FEWEST_WINDOWS = 4
FEWEST_IN_PHASE = 3
_SHORTEST_PHASE = parse_duration("1h")


@dataclass(frozen=True)
class Phases:
    """A cycle, cut into equal steps."""

    length: int
    step: int

    @classmethod
    def of(cls, cycle: Cycle, window: WindowPolicy | None) -> Self:
        return cls(parse_duration(cycle), max(_SHORTEST_PHASE, window.length if window else 0))

    @property
    def count(self) -> int:
        return -(-self.length // self.step)

    def at(self, rows: pa.Table) -> int | None:
        """The phase of a window, if its rows have times."""
        if layout.EVENT_TIME not in rows.schema.names or not rows.num_rows:
            return None
        return int(layout.event_times(rows).min()) % self.length // self.step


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
