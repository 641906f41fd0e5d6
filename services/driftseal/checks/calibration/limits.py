"""A baseline's calibration, as it is used on a live window."""

import math
from bisect import bisect_right
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftseal.checks.calibration.history import Phases
from driftseal.checks.calibration.result import CalibrationUsed
from driftseal.checks.check import Arrays
from driftseal.detectors.tail import tail_p_value

WINDOWS, CYCLE = "windows", "phase"  # levels; any other is a length of run


VERSION = 2
# A calibration knows nothing of a test that came after it, so that test is not judged.
_TESTS_ADDED_IN = {"off_mode": 2, "off_mode_values": 2}


@dataclass(frozen=True)
class Limits:
    """For one live window."""

    tails: dict[str, NDArray[np.float64]] = field(default_factory=dict)
    # The window is ordinary under any of these. In each, the first level that has a tail is used.
    alternatives: tuple[tuple[str, ...], ...] = ()
    narrowing: float = 1.0
    about: CalibrationUsed | None = None
    version: int = VERSION

    def p_value(self, key: str, measures: tuple[float, ...]) -> float:
        """How often an ordinary window goes so far. Zero for a signal that needs no calibration."""
        if _TESTS_ADDED_IN.get(key.partition("/")[0], 1) > self.version:
            return 1.0
        p_values = [0.0]
        for levels in self.alternatives:
            known = [level for level in levels if f"{level}/{key}" in self.tails]
            if known:
                tail = self.tails[f"{known[0]}/{key}"]
                p_values.append(tail_p_value(np.array(measures) / self.narrowing, *tail))
        return max(p_values)


class Ordinary:
    def __init__(self, prepared: Arrays, zone: str | None) -> None:
        self._calibrated = bool(prepared)
        if not prepared:
            return
        parts = np.split(prepared["tails"], prepared["widths"].cumsum(), axis=1)
        self._tails = dict(zip(prepared["keys"].tolist(), parts, strict=False))
        self._runs, self._rows, sizes = (
            prepared["runs"].tolist(),
            int(prepared["rows"]),
            prepared["sizes"],
        )
        self._windows = len(sizes)
        self._usual_sizes = (np.quantile(sizes, 0.1) / 2, sizes.max() * 2) if len(sizes) else (1, 0)
        self._phases = None
        if "phases" in prepared:
            length, step = prepared["phases"].tolist()
            self._phases = Phases(length, step, zone)
        self._version = int(prepared.get("version", 1))

    def limits(self, rows: pa.Table) -> Limits:
        if not self._calibrated:
            return Limits()
        count = rows.num_rows
        if not self._runs or self._usual_sizes[0] <= count <= self._usual_sizes[1]:
            about = CalibrationUsed(on="windows", windows=self._windows)
            phases = self._phases.possible(rows) if self._phases else []
            levels = tuple((f"{CYCLE}{phase}", WINDOWS) for phase in phases) or ((WINDOWS,),)
            if phases:
                about = about.model_copy(update={"phase": phases[0]})
            return Limits(self._tails, levels, 1.0, about, self._version)
        run = self._runs[max(0, bisect_right(self._runs, count) - 1)]
        # A window many times the longest run averages as many runs, and so varies less.
        narrowing = (
            min(1.0, math.sqrt(run / count + run / self._rows)) if run == self._runs[-1] else 1.0
        )
        return Limits(
            self._tails,
            ((str(run),),),
            narrowing,
            CalibrationUsed(on="runs", run_rows=run),
            self._version,
        )
