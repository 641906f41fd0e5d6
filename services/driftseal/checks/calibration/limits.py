"""A baseline's calibration, as it is used on a live window."""

import math
from bisect import bisect_right
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftseal.checks.calibration.history import Phases
from driftseal.checks.check import Arrays
from driftseal.contracts.results import Result
from driftseal.detectors.tail import tail_p_value

WINDOWS, CYCLE = "windows", "phase"  # levels; any other is a length of run


@dataclass(frozen=True)
class Limits:
    """For one live window."""

    tails: dict[str, NDArray[np.float64]] = field(default_factory=dict)
    levels: tuple[str, ...] = ()  # the first that knows a signal is used
    narrowing: float = 1.0
    about: Result | None = None

    def p_value(self, key: str, measures: tuple[float, ...]) -> float:
        """How often an ordinary window goes so far. Zero for a signal that needs no calibration."""
        for level in self.levels:
            if (tail := self.tails.get(f"{level}/{key}")) is not None:
                return tail_p_value(np.array(measures) / self.narrowing, *tail)
        return 0.0


class Ordinary:
    def __init__(self, prepared: Arrays) -> None:
        self._calibrated = bool(prepared)
        if not prepared:
            return
        parts = np.split(prepared["tails"], prepared["widths"].cumsum(), axis=1)
        self._tails = dict(zip(prepared["keys"].tolist(), parts, strict=False))
        self._runs, self._rows, sizes = prepared["runs"].tolist(), int(prepared["rows"]), prepared["sizes"]
        self._windows = len(sizes)
        self._usual_sizes = (np.quantile(sizes, 0.1) / 2, sizes.max() * 2) if len(sizes) else (1, 0)
        self._phases = Phases(*prepared["phases"].tolist()) if "phases" in prepared else None

    def limits(self, rows: pa.Table) -> Limits:
        if not self._calibrated:
            return Limits()
        count = rows.num_rows
        if not self._runs or self._usual_sizes[0] <= count <= self._usual_sizes[1]:
            about: Result = {"on": "windows", "windows": self._windows}
            if (phase := self._phases.at(rows) if self._phases else None) is None:
                return Limits(self._tails, (WINDOWS,), about=about)
            return Limits(self._tails, (f"{CYCLE}{phase}", WINDOWS), about=about | {"phase": phase})
        run = self._runs[max(0, bisect_right(self._runs, count) - 1)]
        # A window many times the longest run averages as many runs, and so varies less.
        narrowing = min(1.0, math.sqrt(run / count + run / self._rows)) if run == self._runs[-1] else 1.0
        return Limits(self._tails, (str(run),), narrowing, {"on": "runs", "run_rows": run})
