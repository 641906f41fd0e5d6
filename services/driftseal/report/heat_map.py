"""One feature's row of the heat map."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from markupsafe import Markup
from numpy.typing import NDArray

_EFFECT_LEVELS = (0.1, 0.2, 0.4)
_LARGE_EFFECT = 0.3

# Each kind of cell, by its code: its classes, and what it says under the pointer.
_KINDS = (
    None,
    ("clean", "no drift, effect under 0.1"),
    ("clean ds-level-1", "no drift, effect from 0.1"),
    ("clean ds-level-2", "no drift, effect from 0.2"),
    ("clean ds-level-3", "no drift, effect from 0.4"),
    ("gap", "no verdict in some windows"),
    ("passing", "drift in under half of the windows"),
    ("standing", f"drift, effect under {_LARGE_EFFECT}"),
    ("standing ds-large", f"drift, effect from {_LARGE_EFFECT}"),
    ("break", "a sudden change"),
)
_NOTHING, _CLEAN = 0, 1
_GAP, _PASSING, _STANDING, _LARGE, _BREAK = range(5, 10)


class HeatRow(NamedTuple):
    """For each cell: the largest effect, the windows in each state, and all of its windows."""

    effects: NDArray[np.float64]
    drifted: NDArray[np.int64]
    broke: NDArray[np.int64]
    unmeasured: NDArray[np.int64]
    windows: NDArray[np.int64]


def heat_row(row: HeatRow) -> Markup:
    """A cell shows the worst that happened in it. Each run of like cells is one stroke."""
    codes = _codes(row)
    starts = np.flatnonzero(np.diff(codes, prepend=-1))
    lengths = np.diff(starts, append=len(codes))
    strokes = defaultdict(list)
    runs = zip(codes[starts].tolist(), starts.tolist(), lengths.tolist(), strict=True)
    for code, start, length in runs:
        strokes[_KINDS[code]].append(f"M{start} 0h{length}")
    paths = "".join(
        f'<path class="ds-{kind[0]}" data-says="{kind[1]}" d="{"".join(own)}"/>'
        for kind, own in strokes.items()
        if kind
    )
    box = f'viewBox="0 -.5 {len(codes)} 1" preserveAspectRatio="none"'
    return Markup(f'<svg class="ds-heat" {box} aria-hidden="true">{paths}</svg>')


def _codes(row: HeatRow) -> NDArray[np.intp]:
    is_standing = (row.drifted > 0) & (2 * row.drifted >= row.windows)
    codes = _CLEAN + np.searchsorted(_EFFECT_LEVELS, row.effects, side="right")
    codes[row.windows == 0] = _NOTHING
    codes[row.unmeasured > 0] = _GAP
    codes[row.drifted > 0] = _PASSING
    codes[is_standing] = _STANDING
    codes[is_standing & (row.effects >= _LARGE_EFFECT)] = _LARGE
    codes[row.broke > 0] = _BREAK
    return codes
