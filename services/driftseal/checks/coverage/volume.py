"""How many rows a quiet ordinary window has."""

from collections import defaultdict

import pyarrow as pa

from driftseal.checks.calibration.history import (
    FEWEST_IN_PHASE,
    FEWEST_WINDOWS,
    Phases,
    ReferenceHistory,
    time_columns,
)
from driftseal.checks.coverage.policy import VolumePolicy
from driftseal.contracts.window_policy import WindowPolicy

_WINDOWS_PER_OUTAGE = 200  # one in so many of the reference's windows may be an outage


class Volume:
    """The sizes of the reference's quiet windows, over all and in each phase of a cycle."""

    def __init__(
        self, rules: VolumePolicy, window: WindowPolicy | None, reference: pa.Table
    ) -> None:
        history = ReferenceHistory(reference.select(time_columns(reference)))
        self._phases = Phases.of(rules.cycle, window) if rules.cycle else None
        sizes = history.sizes.tolist()[1:-1]  # the first and last windows may be cut short
        self._usual = _quiet(sizes) if len(history.sizes) >= FEWEST_WINDOWS else None

        sizes_by_phase = defaultdict(list)
        if self._phases:
            phases = history.phases(self._phases)[1:-1]
            for phase, size in zip(phases, sizes, strict=True):
                sizes_by_phase[phase].append(size)
        self._by_phase = {}
        for phase, own_sizes in sizes_by_phase.items():
            if len(own_sizes) >= FEWEST_IN_PHASE:
                self._by_phase[phase] = _quiet(own_sizes)

    def usual(self, rows: pa.Table) -> int | None:
        """None when the reference has too few windows to tell."""
        phases = self._phases.possible(rows) if self._phases else []
        if self._usual is None or not phases:
            return self._usual
        return min(self._by_phase.get(phase, self._usual) for phase in phases)


def _quiet(sizes: list[int]) -> int:
    return sorted(sizes)[len(sizes) // _WINDOWS_PER_OUTAGE]
