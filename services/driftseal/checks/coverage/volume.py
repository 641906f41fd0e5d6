"""How many rows a quiet ordinary window has."""

from collections import defaultdict

import pyarrow as pa

from driftseal.checks.calibration.history import (
    FEWEST_IN_PHASE,
    FEWEST_WINDOWS,
    Phases,
    ReferenceHistory,
)
from driftseal.checks.coverage.policy import VolumePolicy
from driftseal.contracts.window_policy import WindowPolicy
from driftseal.rows import layout

_WINDOWS_PER_OUTAGE = 200  # one in so many of the reference's windows may be an outage


class Volume:
    def __init__(
        self, rules: VolumePolicy, window: WindowPolicy | None, reference: pa.Table
    ) -> None:
        times = [
            name
            for name in (layout.REFERENCE_WINDOW, layout.EVENT_TIME)
            if name in reference.schema.names
        ]
        history = ReferenceHistory(reference.select(times))
        self._phases = Phases.of(rules.cycle, window) if rules.cycle else None
        # The first and last windows may be cut short.
        sizes = history.sizes.tolist()[1:-1]
        self._usual = _quiet(sizes) if len(history.sizes) >= FEWEST_WINDOWS else None
        by_phase = defaultdict(list)
        for phase, size in zip(
            history.phases(self._phases)[1:-1] if self._phases else (), sizes, strict=False
        ):
            by_phase[phase].append(size)
        self._by_phase = {
            phase: _quiet(own) for phase, own in by_phase.items() if len(own) >= FEWEST_IN_PHASE
        }

    def usual(self, rows: pa.Table) -> int | None:
        """None when the reference has too few windows to tell."""
        phases = self._phases.possible(rows) if self._phases else []
        if self._usual is None or not phases:
            return self._usual
        return min(self._by_phase.get(phase, self._usual) for phase in phases)


def _quiet(sizes: list[int]) -> int:
    return sorted(sizes)[len(sizes) // _WINDOWS_PER_OUTAGE]
