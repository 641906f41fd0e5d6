"""The features of a suggested policy, and the columns that it leaves out."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftseal.rows import layout
from driftseal.rows.frame import Frame
from driftseal.rows.parts import LENGTH, folded, python_cells, splits
from driftseal.rows.times import as_times
from driftseal.rows.values import is_null
from driftseal.suggest import kinds
from driftseal.suggest.nested import fits_a_policy, paths_within

_DEEPEST = 10


@dataclass
class Features:
    numeric: list[str] = field(default_factory=list)
    categorical: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)  # each with why
    texts: list[str] = field(default_factory=list)  # of which only the length is watched


def select_features(frames: list[Frame], taken: Collection[str], time: str | None) -> Features:
    """`taken` are the columns that have another role, or were excluded."""
    selection = _Selection(frames, taken, time)
    names: dict[str, str] = {}
    for frame in frames[::-1]:
        names |= {folded(name): name for name in frame.names}
    others = [name for name in names.values() if frames[0].place(name) is None]
    found = dict(pair for name in (*frames[0].names, *others) for pair in selection.kinds(name))
    only_counts = set(found.values()) in ({kinds.A_ROW_NUMBER}, {kinds.A_COUNTER})
    if len(found) == 1 and only_counts and not taken:  # nobody checks a table of row numbers
        found = dict.fromkeys(found, kinds.NUMERIC)

    features = Features()
    for name, kind in found.items():
        if kind == kinds.NUMERIC:
            features.numeric.append(name)
        elif kind == kinds.CATEGORICAL:
            features.categorical.append(name)
        elif kind == kinds.FREE_TEXT:
            features.numeric.append(f"{name}.{LENGTH}")
            features.texts.append(name)
        else:
            features.left_out[name] = kind
    return features


class _Selection:
    def __init__(self, frames: list[Frame], taken: Collection[str], time: str | None) -> None:
        self._frames = frames
        self._taken = set(map(folded, taken))
        self._time_order: NDArray[np.intp] | None = None
        if time and len(frames) == 1:
            times = as_times(frames[0].column(time, "times"), time).to_numpy(zero_copy_only=False)
            self._time_order = np.argsort(times, kind="stable")

    def kinds(self, name: str, depth: int = 0) -> Iterator[tuple[str, str]]:
        """The column's kind, or those of the parts of its cells."""
        containers = [column for column, _ in splits(name)]
        if self._taken.intersection(map(folded, [name, *containers])):
            return
        if not fits_a_policy(f"{name}.{LENGTH}"):
            yield name, "its name is too long"
            return
        columns = [frame.column(name) for frame in self._frames if frame.has(name)]
        paths = paths_within(columns)
        if paths and depth < _DEEPEST:
            for path in paths:
                yield from self.kinds(f"{name}.{path}", depth + 1)
        elif paths is not None:
            yield name, kinds.NEITHER
        else:
            yield name, self._kind(name, columns[0])

    def _kind(self, name: str, first_column: object) -> str:
        if folded(name) == layout.MODEL_REVISION:
            return "the model's revision"
        values = kinds.whole_column(self._frames, name)
        order = self._time_order
        if order is not None and len(values) == len(order):
            values = values.take(order)
        kind = kinds.kind_of(name, values, in_time_order=order is not None or len(self._frames) > 1)
        if name == self._frames[0].row_labels and kind not in (kinds.A_TIME, kinds.CATEGORICAL):
            return kinds.A_ROW_NUMBER
        is_declared = kinds.is_declared_categorical(first_column)
        if is_declared and kind in (kinds.NUMERIC, kinds.FREE_TEXT, kinds.A_ROW_NUMBER):
            return kinds.CATEGORICAL
        if kind == kinds.FREE_TEXT and _holds_no_text(first_column):
            return kinds.NEITHER
        return kind


def _holds_no_text(column: Any) -> bool:
    cells = python_cells(column[:1_000])
    return not any(isinstance(cell, str) for cell in cells) and not all(map(is_null, cells))
