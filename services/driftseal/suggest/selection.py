"""The features of a suggested policy, and the columns that it leaves out."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driftseal.contracts import limits
from driftseal.rows import layout
from driftseal.rows.frame import Frame
from driftseal.rows.parts import EACH, LENGTH, PRESENT, folded, splits
from driftseal.rows.times import as_times
from driftseal.rows.values import is_null, python_cells
from driftseal.suggest import kinds
from driftseal.suggest.date_columns import is_named_as_event_time
from driftseal.suggest.key_columns import is_named_as_own_key
from driftseal.suggest.kinds import ColumnKind
from driftseal.suggest.nested import paths_within
from driftseal.suggest.sequences import follows_the_rows

_DEEPEST = 10
# A declared category overrules a guess of any of these kinds.
_GUESSES = (
    ColumnKind.NUMERIC,
    ColumnKind.FREE_TEXT,
    ColumnKind.ID,
    ColumnKind.ID_OR_TEXT,
    ColumnKind.ROW_NUMBER,
    ColumnKind.COUNTER,
)


@dataclass
class Features:
    numeric: list[str] = field(default_factory=list)
    categorical: list[str] = field(default_factory=list)
    left_out: dict[str, ColumnKind] = field(default_factory=dict)
    length_only: list[str] = field(default_factory=list)  # columns of free text
    presence_only: list[str] = field(default_factory=list)  # columns whose values are left out


def select_features(frames: list[Frame], taken: Collection[str], time: str | None) -> Features:
    """`taken` are the columns that have another role, or were excluded."""
    selection = _Selection(frames, taken, time)
    found: dict[str, ColumnKind] = {}
    for name in _column_names(frames):
        found.update(selection.kinds(name))
    if len(found) == 1 and not taken:
        # Nobody checks a table of row numbers or of dates alone, so its numbers are quantities.
        [(name, kind)] = found.items()
        is_date_in_numbers = kind is ColumnKind.TIME and _holds_numbers(frames, name)
        if is_date_in_numbers or kind in (ColumnKind.ROW_NUMBER, ColumnKind.COUNTER):
            found[name] = ColumnKind.NUMERIC

    features = Features()
    for name, kind in found.items():
        if kind is ColumnKind.NUMERIC:
            features.numeric.append(name)
        elif kind is ColumnKind.CATEGORICAL:
            features.categorical.append(name)
        elif kind is ColumnKind.FREE_TEXT:
            features.numeric.append(f"{name}.{LENGTH}")
            features.length_only.append(name)
        else:
            features.left_out[name] = kind

    # An input check of presence alone would call a table clean of which no value was measured.
    if features.numeric or features.categorical:
        for name, kind in features.left_out.items():
            if selection.is_attribute(name, kind):
                features.categorical.append(f"{name}.{PRESENT}")
                features.presence_only.append(name)
    return features


def _column_names(frames: list[Frame]) -> list[str]:
    """Those of the first frame, then the others' under their earliest spelling."""
    spellings: dict[str, str] = {}
    for frame in reversed(frames):
        spellings |= {folded(name): name for name in frame.names}
    others = [name for name in spellings.values() if frames[0].place(name) is None]
    return [*frames[0].names, *others]


class _Selection:
    def __init__(self, frames: list[Frame], taken: Collection[str], time: str | None) -> None:
        self._frames = frames
        self._taken = set(map(folded, taken))
        self._time_order: NDArray[np.intp] | None = None
        if time and len(frames) == 1:
            times = as_times(frames[0].column(time, "times"), time).to_numpy(zero_copy_only=False)
            if (times != times[0]).any():  # one date for all rows puts them in no order
                self._time_order = np.argsort(times, kind="stable")

    def kinds(self, name: str, depth: int = 0) -> Iterator[tuple[str, ColumnKind]]:
        """The column's kind, or those of the parts of its cells."""
        containers = [column for column, _ in splits(name)]
        if self._taken.intersection(map(folded, [name, *containers])):
            return
        if not _fits_a_policy(f"{name}.{PRESENT}"):
            yield name, ColumnKind.NAME_TOO_LONG
            return
        columns = [frame.column(name) for frame in self._frames if frame.has(name)]
        paths = paths_within(columns)
        if paths is None:
            yield name, self._kind(name, columns[0])
            return
        if not paths or depth >= _DEEPEST:
            yield name, ColumnKind.UNSUPPORTED
            return
        if paths == [LENGTH] and not _holds(columns[0], dict):
            yield name, ColumnKind.UNSUPPORTED_ITEMS
        is_field_of_items = name.rpartition(".")[2].startswith(EACH)
        for path in paths:
            if path != LENGTH or not is_field_of_items:  # that length is the outer list's
                yield from self.kinds(f"{name}.{path}", depth + 1)

    def is_attribute(self, name: str, kind: ColumnKind) -> bool:
        """Whether ids or times describe a row, as a customer or a date of birth does.

        The row's own key and time do not. A server seldom passes those among its features, so
        their absence must be no finding.
        """
        if kind not in (ColumnKind.ID, ColumnKind.ID_OR_TEXT, ColumnKind.TIME):
            return False
        if name == self._frames[0].row_labels or is_named_as_event_time(name):
            return False
        if is_named_as_own_key(name):
            return False
        return not follows_the_rows(self._values(name))

    def _values(self, name: str) -> Any:
        values = kinds.whole_column(self._frames, name)
        if self._time_order is not None and len(values) == len(self._time_order):
            return values.take(self._time_order)
        return values

    def _kind(self, name: str, first_column: object) -> ColumnKind:
        if folded(name) == layout.MODEL_REVISION:
            return ColumnKind.MODEL_REVISION
        in_time_order = self._time_order is not None or len(self._frames) > 1
        kind = kinds.kind_of(name, self._values(name), in_time_order)
        is_index = name == self._frames[0].row_labels
        if is_index and kind not in (ColumnKind.TIME, ColumnKind.CATEGORICAL):
            return ColumnKind.ROW_NUMBER
        if kind in _GUESSES and kinds.is_declared_categorical(first_column):
            return ColumnKind.CATEGORICAL
        if kind is ColumnKind.FREE_TEXT and not _holds(first_column, str):
            return ColumnKind.UNSUPPORTED
        return kind


def _holds_numbers(frames: list[Frame], name: str) -> bool:
    return kinds.is_number_type(kinds.whole_column(frames, name).type)


def _holds(column: Any, cell_type: type) -> bool:
    """Whether any of its first cells has this type. If all of them are null, it may."""
    cells = python_cells(column[:1_000])
    return any(isinstance(cell, cell_type) for cell in cells) or all(map(is_null, cells))


def _fits_a_policy(name: str) -> bool:
    return "\0" not in name and len(name.encode(errors="replace")) <= limits.TEXT_BYTES
