"""The `calibration` section of a check."""

from typing import Literal

from driftseal.contracts.section import Section

Cycle = Literal["1d", "1w"]


class Calibration(Section):
    """A finding must also stand out from the reference's own windows, by limits that are signed."""

    on: Literal["windows", "row_order"]
    """"windows" needs a reference with times, or a list of windows.
    "row_order" takes runs of consecutive rows."""
    cycle: Cycle | None = None
    """"1d" or "1w": compare with ordinary windows at the same time of day or week.
    Rows need their true times."""
