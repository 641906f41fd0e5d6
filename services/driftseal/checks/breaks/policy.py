"""The `[breaks]` section of a policy, which registers the check."""

from typing import Annotated

from pydantic import Field

from driftseal.checks.breaks.result import BreaksResult
from driftseal.checks.definition import CheckDefinition, CheckSection
from driftseal.contracts.section import Alpha, Count


class BreaksPolicy(CheckSection):
    """Sudden changes against the monitor's own recent windows, and unexpected silence.
    With this section, slow drift in the inputs alone has low severity."""

    definition = CheckDefinition(
        title="Sudden change",
        result=BreaksResult,
        implementation="driftseal.checks.breaks.check:BreaksCheck",
        is_suggested=lambda features, columns: True,
        follows_windows=True,
    )

    margin: Annotated[float, Field(ge=1, le=100)]
    """A break is a move of more than this many times the usual one."""
    minimum_move: Annotated[float, Field(gt=0, le=100)]
    """Scales the least move that is a break. At 1 that is a quarter of a standard deviation, a
    missing share that goes from none to 2%, or half the rows."""
    alpha: Alpha
    """A move or a silence that chance explains at this level is no break.
    It is shared among all features and slices."""
    minimum_rows: Annotated[Count, Field(ge=1)]
    """Of a window with fewer rows, only the volume is judged."""
    remembered_windows: Annotated[Count, Field(ge=2, le=200)]
    """About how many windows the usual move is learned from."""
    settles_after: Annotated[Count, Field(ge=2, le=200)]
    """After this many broken windows in a row, a mild break is taken for the new level.
    A gross one stays a break while it lasts."""
    slices: bool
    """Whether to follow the numbers within each common category, and each pair of them."""
