"""What a result says of its calibration."""

from typing import Literal

from driftseal.checks.statement import Figures


class CalibrationUsed(Figures):
    """Which ordinary windows the limits came from."""

    on: Literal["windows", "runs"]
    windows: int | None = None
    phase: int | None = None
    run_rows: int | None = None
