"""When traffic is expected, learned for each hour or day of the week."""

import math

import numpy as np

from driftseal.checks.breaks.series import Floats
from driftseal.checks.calibration.history import Phases
from driftseal.checks.statement import Figures
from driftseal.contracts.time import DAY, HOUR, WEEK

_WEEKS = 3  # their median stands, so that one holiday or outage teaches nothing
_MOST_BITS = 1_000.0


class Silence(Figures):
    """The part of a schedule that changes with each window."""

    surprise: float = 0.0
    """How unlikely the present run of empty windows is, in bits."""
    last_rows: int = 0
    """In the last window that had any."""
    is_silent: bool = True
    """Whether the last window was empty."""
    # The hour or day that is being counted
    step: int | None = None
    windows: int = 0
    empty_windows: int = 0
    rows: int = 0


class Schedule:
    """For each phase and each of the last weeks, the bits of surprise in one empty window."""

    def __init__(self, week: Phases, length: int, bits: Floats | None, silence: Silence) -> None:
        self._week = week
        self._length = length
        self._silence = silence
        phases = WEEK // week.step
        self.bits = (
            np.full((phases, _WEEKS), np.nan) if bits is None else bits.reshape(phases, -1).copy()
        )

    def take(self, start: int, rows: int) -> Silence:
        """Counts one window, and returns the state after it."""
        silence = self._silence
        step = start // self._week.step
        if step != silence.step:
            self._learn(silence)
            silence = Silence(surprise=silence.surprise, last_rows=silence.last_rows)
        surprise = 0.0
        if not rows:
            surprise = min(_MOST_BITS, silence.surprise + self._bits_at(start))
        self._silence = Silence(
            surprise=round(surprise, 2),
            last_rows=rows or silence.last_rows,
            is_silent=not rows,
            step=step,
            windows=silence.windows + 1,
            empty_windows=silence.empty_windows + (0 if rows else 1),
            rows=silence.rows + rows,
        )
        return self._silence

    def _learn(self, counted: Silence) -> None:
        if counted.step is None:
            return
        # Were one window as busy as this, each of its rows would be as likely to fall in another.
        bits = min(_MOST_BITS, counted.rows / counted.windows)
        if counted.empty_windows:
            bits = math.log2(counted.windows / counted.empty_windows)
        phase = self._week.at_instant(counted.step * self._week.step)[0]
        self.bits[phase] = [*self.bits[phase, 1:], bits]

    def _bits_at(self, start: int) -> float:
        phases = self._week.at_instant(start)
        if self._length < HOUR:  # traffic may begin or end within this hour
            phases = [(phases[0] + hours) % len(self.bits) for hours in (-1, 0, 1)]
        known = [bits for bits in map(self._usual_bits, phases) if bits is not None]
        return min(known, default=self._silence.last_rows)

    def _usual_bits(self, phase: int) -> float | None:
        """Where this phase is new, the quietest of the other days at the same hour stands in."""
        own = self._median(phase)
        if own is not None:
            return own
        phases_a_day = max(1, DAY // self._week.step)
        same_hours = range(phase % phases_a_day, len(self.bits), phases_a_day)
        return min(
            (bits for bits in map(self._median, same_hours) if bits is not None), default=None
        )

    def _median(self, phase: int) -> float | None:
        """Of two weeks, the quieter."""
        known: list[float] = sorted(
            bits for bits in self.bits[phase].tolist() if not math.isnan(bits)
        )
        return known[(len(known) - 1) // 2] if known else None
