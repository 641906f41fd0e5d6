"""Time across a page, in cells of equal length."""

import math
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Literal, Self

Range = Literal["1h", "6h", "24h", "7d", "30d", "90d", "1y"]

# For each range, how many cells it has and how long each is.
RANGES: dict[Range, tuple[int, timedelta]] = {
    "1h": (60, timedelta(minutes=1)),
    "6h": (72, timedelta(minutes=5)),
    "24h": (96, timedelta(minutes=15)),
    "7d": (168, timedelta(hours=1)),
    "30d": (120, timedelta(hours=6)),
    "90d": (90, timedelta(days=1)),
    "1y": (366, timedelta(days=1)),
}

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DAY = timedelta(days=1)
_FEWEST_CELLS = 12
_MOST_TICKS = 8
_TICK_MINUTES = 2, 10, 30, 60, 180, 360, 720, 1_440, 2_880, 7_200, 20_160
_TICK_STEPS = [timedelta(minutes=count) for count in _TICK_MINUTES]


@dataclass(frozen=True)
class Axis:
    start: datetime
    cell: timedelta
    cells: int

    @classmethod
    def ending(cls, moment: datetime, span: Range) -> Self:
        """With the cell that reaches that moment."""
        cells, cell = RANGES[span]
        end = moment + (_EPOCH - moment) % cell
        return cls(end - cells * cell, cell, cells)

    def without_time_before(self, moment: datetime) -> Self:
        """It keeps a few cells at the least."""
        first = max(0, min(math.floor(self.place(moment)), self.cells - _FEWEST_CELLS))
        return replace(self, start=self.at(first), cells=self.cells - first)

    @property
    def end(self) -> datetime:
        return self.at(self.cells)

    def at(self, cell: float) -> datetime:
        return self.start + cell * self.cell

    def place(self, moment: datetime) -> float:
        """In cells from the start."""
        return (moment - self.start) / self.cell

    def cells_of(self, since: datetime, until: datetime) -> slice:
        """The cell in which a span starts, and the later ones that it mostly covers."""
        first = math.floor(self.place(since))
        end = max(first + 1, round(self.place(until)))
        return slice(max(0, first), max(0, min(end, self.cells)))

    def ticks(self) -> list[tuple[float, str]]:
        """Round times, each with its share of the width and its name."""
        length = self.end - self.start
        step = next((step for step in _TICK_STEPS if length / step <= _MOST_TICKS), None)
        if step is None:
            days = (self.start + count * _DAY for count in range(length.days))
            moments = [day for day in days if day.day == 1 and day.month % 2]
        else:
            first = self.start + (_EPOCH - self.start) % step
            moments = [first + count * step for count in range(math.ceil(length / step))]
        return [
            ((moment - self.start) / length, _tick_name(moment, step))
            for moment in moments
            if moment < self.end
        ]


def _tick_name(moment: datetime, step: timedelta | None) -> str:
    if step is None:
        return f"{moment:%b %Y}"
    if (moment - _EPOCH) % _DAY:
        return f"{moment:%H:%M}"
    return f"{moment:%b} {moment.day}"
