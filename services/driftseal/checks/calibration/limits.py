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

# A tail is stored as "level/test/feature". Its level says which samples it was fitted to: all
# windows, those of one phase ("phase3"), or runs of so many rows ("450").
WINDOWS = "windows"
PHASE = "phase"

VERSION = 2
# A calibration knows nothing of a test that came after it, so that test is not judged.
_TESTS_ADDED_IN = {"off_mode": 2, "off_mode_values": 2}


def signal_key(test: str, feature: str) -> str:
    return f"{test}/{feature}"


@dataclass(frozen=True)
class Limits:
    """What ordinary windows allow one live window. With the defaults, they excuse nothing."""

    tails: dict[str, NDArray[np.float64]] = field(default_factory=dict)  # centres and spreads
    # The window is ordinary under any of these. In each, the first level that has a tail is used.
    alternatives: tuple[tuple[str, ...], ...] = ()
    narrowing: float = 1.0  # how much of the tails' variation a window of this size has
    about: CalibrationUsed | None = None
    version: int = VERSION

    def p_value(self, key: str, measures: tuple[float, ...]) -> float:
        """How often an ordinary window goes so far. Zero for a signal that needs no calibration."""
        test = key.partition("/")[0]
        if _TESTS_ADDED_IN.get(test, 1) > self.version:
            return 1.0
        p_values = [0.0]
        for levels in self.alternatives:
            known = [level for level in levels if f"{level}/{key}" in self.tails]
            if known:
                centres, spreads = self.tails[f"{known[0]}/{key}"]
                scaled = np.array(measures) / self.narrowing
                p_values.append(tail_p_value(scaled, centres, spreads))
        return max(p_values)


class OrdinaryWindows:
    """The arrays that `calibrate` gave, which are empty for a check that is not calibrated."""

    def __init__(self, prepared: Arrays, zone: str | None) -> None:
        self._calibrated = bool(prepared)
        if not prepared:
            return
        tails = np.split(prepared["tails"], prepared["widths"].cumsum(), axis=1)
        self._tails = dict(zip(prepared["keys"].tolist(), tails, strict=False))
        self._runs: list[int] = prepared["runs"].tolist()  # their lengths, shortest first
        self._reference_rows = int(prepared["rows"])
        self._version = int(prepared.get("version", 1))

        sizes = prepared["sizes"]
        self._windows = len(sizes)
        if self._windows:
            self._smallest_usual = np.quantile(sizes, 0.1) / 2
            self._largest_usual = sizes.max() * 2
        self._phases = None
        if "phases" in prepared:
            length, step = prepared["phases"].tolist()
            self._phases = Phases(length, step, zone)

    def limits(self, rows: pa.Table, count: int | None = None) -> Limits:
        """Those of ordinary windows, or of runs of rows for a window of an unusual size.

        `count` is the window's size, where `rows` are only a sample.
        """
        count = count or rows.num_rows
        if not self._calibrated:
            return Limits()
        if self._runs and not self._is_usual_size(count):
            return self._limits_of_runs(count)
        return self._limits_of_windows(rows)

    def _is_usual_size(self, count: int) -> bool:
        return bool(self._windows and self._smallest_usual <= count <= self._largest_usual)

    def _limits_of_windows(self, rows: pa.Table) -> Limits:
        phases = self._phases.possible(rows) if self._phases else []
        alternatives: tuple[tuple[str, ...], ...]
        if phases:
            about = CalibrationUsed(on="windows", windows=self._windows, phase=phases[0])
            alternatives = tuple((f"{PHASE}{phase}", WINDOWS) for phase in phases)
        else:
            about = CalibrationUsed(on="windows", windows=self._windows)
            alternatives = ((WINDOWS,),)
        return Limits(self._tails, alternatives, 1.0, about, self._version)

    def _limits_of_runs(self, count: int) -> Limits:
        """Of the longest run that fits in the window, or else of the shortest."""
        run = self._runs[max(0, bisect_right(self._runs, count) - 1)]
        narrowing = 1.0
        if run == self._runs[-1]:  # a window of many such runs averages them, and so varies less
            narrowing = min(1.0, math.sqrt(run / count + run / self._reference_rows))
        about = CalibrationUsed(on="runs", run_rows=run)
        alternatives = ((str(run),),)
        return Limits(self._tails, alternatives, narrowing, about, self._version)
