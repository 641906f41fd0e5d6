"""A text file's columns. Each is read as what the policy asks for, so its type never depends on one file's values."""

import contextlib
import json
import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftseal.contracts.errors import BadInput
from driftseal.contracts.spelling import shortened
from driftseal.files.records import nested
from driftseal.rows import dates
from driftseal.rows import written_numbers as numbers
from driftseal.rows.frame import Frame, Kind, distinct_names
from driftseal.rows.times import as_times
from driftseal.rows.values import to_arrow
from driftseal.rows.written_numbers import Mark

log = logging.getLogger(__name__)

_SAMPLE = 500
_FEW_VALUES = 20  # so few could be the names of categories: "36 months", or 1, 2, 3 and "4+"
_WITH_UNIT = r"^(?P<number>[-+(]?[\d.,'’ ]*\d\)?) (?P<unit>[^\d\s%€]{1,8})$"


@dataclass(frozen=True, eq=False)
class Sheet(Frame):
    path: Path = Path()
    separator: str | None = None  # None for JSON, whose text needs no word for "missing"
    like: Frame | None = None
    _read: dict[tuple[int, Kind | None], Any] = field(default_factory=dict)

    @classmethod
    def of_cells(
        cls,
        path: Path,
        columns: Iterable[tuple[str, Any]],
        like: Frame | None,
        separator: str | None = None,
        has_header: bool = True,
        row_labels: str | None = None,
    ) -> Self:
        named = list(columns)
        names, cells = distinct_names(name for name, _ in named), [cells for _, cells in named]
        return cls(
            names,
            len(cells[0]) if cells else 0,
            cells.__getitem__,
            has_header,
            row_labels,
            path,
            separator,
            like,
        )

    def at(self, place: int, kind: Kind | None = None) -> Any:
        if not self._is_text(place):
            return self.fetch(place)
        if (place, kind) not in self._read:
            readers = {
                None: self._guess,
                "text": self._text,
                "numbers": self._numbers,
                "times": self._times,
            }
            self._read[place, kind] = readers[kind](place)
        return self._read[place, kind]

    def _is_text(self, place: int) -> bool:
        return bool(getattr(self.fetch(place), "type", None) == pa.string())

    def _cells(self, place: int, count: int | None = None) -> pa.Array:
        """Trimmed, with null for missing."""
        written = pc.utf8_trim_whitespace(to_arrow(self.fetch(place)[:count]))
        missing = pc.is_in(pc.ascii_lower(written), pa.array(numbers.NO_VALUE))
        return pc.if_else(missing, None, written)

    def _sample(self, place: int) -> pa.Array:
        first = self._cells(place, _SAMPLE).drop_null()
        return first if len(first) > _SAMPLE / 10 else self._cells(place).drop_null()[:_SAMPLE]

    def _guess(self, place: int) -> Any:
        """For a reference, whose columns no policy describes yet."""
        if not len(sample := self._sample(place)):
            return self._text(place)
        if _share(sample, r"^\[[\s\[]*-?[\d.]") > 0.9:
            return _lists(self._cells(place))
        if dates.look_like_dates(sample):
            with contextlib.suppress(BadInput):
                return dates.parse(self._cells(place), self.names[place], day_first=True)
        if (
            _share(sample, r"^\d\d?:\d\d|^[\[{]") > 0.5
        ):  # times of day or durations, lists or objects
            return self._text(place)
        if _share(sample, r"\d") <= 0.5 or _share(sample, r"^0\d+$|^\d{17,}$"):  # words, or codes
            return self._text(place)
        values, unit = self._parsed(place)
        floats = values.drop_null().to_numpy()
        finite = floats[np.isfinite(floats)]
        bad, varied = len(floats) - len(finite), len(np.unique(finite)) > _FEW_VALUES
        has_unit = unit or _share(sample, r"[^-+\d.,eE ]") > 0.5
        if (has_unit and not varied) or bad > (
            len(floats) / 5 if varied else max(len(floats) / 1_000, len(finite) > 2)
        ):
            return self._text(place)
        whole = not bad and (finite == finite.round()).all() and (abs(finite) < 2**53).all()
        return values.cast(pa.int64()) if whole else values

    def _text(self, place: int) -> pa.Array:
        """Words such as N/A stay. The policy's list decides whether they are values, as for any table."""
        cells = pc.utf8_trim_whitespace(to_arrow(self.fetch(place)))
        if self.separator is not None:
            cells = pc.if_else(pc.equal(cells, ""), None, cells)
        if (
            self.separator not in (None, ",")
            and _share(self._cells(place, _SAMPLE), r"^-?\d+(,\d+)?$") == 1
        ):
            cells = pc.replace_substring(cells, ",", ".") if self._shown_mark == "," else cells
        return (
            cells if pc.all(pc.string_is_ascii(cells)).as_py() else pc.utf8_normalize(cells, "NFC")
        )

    def _times(self, place: int) -> pa.Array:
        name, cells = self.names[place], self._cells(place)
        if _share(cells[:_SAMPLE], r"^[\d.]+$") == 1 and not dates.look_like_dates(
            cells[:_SAMPLE].drop_null()
        ):
            cells = self._parsed(place)[0]
        earlier = self.like.place(name) if isinstance(self.like, Sheet) else None
        day_first = None
        if isinstance(self.like, Sheet) and earlier is not None and self.like._is_text(earlier):
            day_first = dates.shown_order(self.like._cells(earlier))
        try:
            return as_times(cells, name, day_first)
        except BadInput as error:
            raise BadInput(f"{self.path}: {error}") from None

    def _numbers(self, place: int) -> pa.Array:
        values, unit = self._parsed(place)
        if unit:
            log.warning("%s: read %r without its unit, %r", self.path, self.names[place], unit)
        invalid = pc.is_inf(values)
        if pc.any(invalid).as_py():
            bad = self._cells(place).filter(invalid)
            row, example = pc.index(invalid, True).as_py() + 1, shortened(bad[0].as_py(), 40)
            what = f"{len(bad):,} of the values in {self.names[place]!r} count as invalid"
            log.warning("%s: %s, such as %r in row %d", self.path, what, example, row)
        return values

    def _parsed(self, place: int) -> tuple[pa.Array, str]:
        """float64, with null for missing and infinity for invalid; and the unit that was dropped."""
        cells = self._cells(place)
        with contextlib.suppress(pa.ArrowInvalid):  # most columns need no more than this
            values = cells.cast(pa.float64())
            if (
                numbers.shown_mark(cells[:50]) == "."
                or not pc.any(pc.match_substring(cells, ".")).as_py()
            ):
                return values, ""
        distinct = cells.dictionary_encode()
        text, unit = _without_unit(pc.utf8_normalize(distinct.dictionary, "NFKC"))
        bare = numbers.tidy(text)
        values = numbers.parse(text, numbers.shown_mark(bare) or self._settle_mark(place, bare))
        return values.take(distinct.indices), unit

    def _settle_mark(self, place: int, text: pa.Array) -> Mark:
        """For a column that shows none: that of the other columns, of the reference, or of the file's kind."""
        if (value := numbers.first_in_doubt(text)) is None:
            return "."
        alike = (
            isinstance(self.like, Sheet)
            and self.like.separator == self.separator
            and self.like._shown_mark
        )
        if mark := self._shown_mark or alike:
            return mark
        if self.separator in (None, ",") or (self.separator != ";" and "," not in value):
            return "."
        plain = re.sub("[.,]", "", value)
        raise BadInput(
            f"{self.path}: {value} in {self.names[place]!r} could be {plain} or a number with three decimals, and no "
            "other value says which: save the file with commas between cells, or without marks between thousands"
        )

    @cached_property
    def _shown_mark(self) -> Mark | None:
        samples = [
            self._cells(place, _SAMPLE) for place in range(len(self.names)) if self._is_text(place)
        ]
        figures = [sample for sample in samples if _share(sample, r"^[-+]?[\d.,]+$") > 0.5]
        return numbers.shown_mark(pa.chunked_array(figures, pa.string()))


def _without_unit(text: pa.Array) -> tuple[pa.Array, str]:
    """Drops a word such as kg, if it stands beside every number."""
    amounts, units = pc.extract_regex(text, _WITH_UNIT).flatten()
    named = pc.unique(units).drop_null()
    has_bare = pc.any(pc.is_finite(numbers.parse(text.filter(units.is_null())))).as_py()
    if len(named) != 1 or has_bare:
        return text, ""
    return pc.coalesce(amounts, text), named[0].as_py()


def _share(cells: pa.Array, pattern: str) -> float:
    return pc.mean(pc.match_substring_regex(cells, pattern)).as_py() or 0.0


def _lists(cells: pa.Array) -> Any:
    """Lists in cells, as JSON or as NumPy prints them. One that is cut short stays text, and counts as invalid."""

    def parsed(cell: str | None) -> Any:
        try:
            return cell and json.loads(
                cell if "," in cell else re.sub(r"(?<=[\d\]])\.?\s+(?=[-\d\[])", ",", cell)
            )
        except (ValueError, RecursionError):
            return cell

    return nested([parsed(cell) for cell in cells.to_pylist()])
