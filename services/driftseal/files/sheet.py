"""A text file's columns. Each is read as the policy asks, so one file never changes its type."""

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
from driftseal.files.records import nested_column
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
_INFINITY = r"(?i)^[-+]?inf(inity)?$"
_LIST_OF_NUMBERS = r"^\[[\s\[]*-?[\d.]"
_CLOCK_OR_LITERAL = r"^\d\d?:\d\d|^[\[{]"  # a time of day, a duration, a list or an object
_CODE = r"^0\d+$|^\d{17,}$"  # as a number, it would lose its zeros or its last digits
_GAP_BETWEEN_NUMBERS = re.compile(r"(?<=[\d\]])\.?\s+(?=[-\d\[])")  # NumPy prints no commas


@dataclass(frozen=True, eq=False)
class Sheet(Frame):
    """A frame of text cells. What they leave in doubt is settled as in the reference, `like`."""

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
        cells = [column for _, column in named]
        return cls(
            names=distinct_names(name for name, _ in named),
            count=len(cells[0]) if cells else 0,
            fetch=cells.__getitem__,
            has_header=has_header,
            row_labels=row_labels,
            path=path,
            separator=separator,
            like=like,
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
        """The first values. The whole column is searched only if its first rows have few."""
        first = self._cells(place, _SAMPLE).drop_null()
        if len(first) > _SAMPLE / 10:
            return first
        return self._cells(place).drop_null()[:_SAMPLE]

    def _guess(self, place: int) -> Any:
        """For a reference, whose columns no policy describes yet."""
        sample = self._sample(place)
        sample = sample.filter(pc.invert(pc.match_substring_regex(sample, _INFINITY)))
        if not len(sample):
            return self._text(place)
        if _share(sample, _LIST_OF_NUMBERS) > 0.9:
            return nested_column([_list_of(cell) for cell in self._cells(place).to_pylist()])
        if dates.look_like_dates(sample):
            with contextlib.suppress(BadInput):
                return dates.parse(self._cells(place), self.names[place], day_first=True)
        are_words = _share(sample, r"\d") <= 0.5
        if are_words or _share(sample, _CODE) or _share(sample, _CLOCK_OR_LITERAL) > 0.5:
            return self._text(place)
        return self._numbers_or_text(place, sample)

    def _numbers_or_text(self, place: int, sample: pa.Array) -> pa.Array:
        values, unit = self._parsed(place)
        floats = values.drop_null().to_numpy()
        finite = floats[np.isfinite(floats)]
        is_varied = len(np.unique(finite)) > _FEW_VALUES
        has_unit = bool(unit) or _share(sample, r"[^-+\d.,eE ]") > 0.5
        if has_unit and not is_varied:
            return self._text(place)
        if len(finite) == len(floats):
            are_whole = (finite == finite.round()).all() and (abs(finite) < 2**53).all()
            return values.cast(pa.int64()) if are_whole else values

        # A written `inf` is invalid, as it is in memory, but it is no sign of a column of words.
        infinities = pc.match_substring_regex(self._cells(place), _INFINITY).true_count
        words = len(floats) - len(finite) - infinities
        most_words = len(floats) / 5 if is_varied else len(floats) / 1_000
        is_one_slip = words == 1 and len(finite) > 2
        if words <= most_words or is_one_slip:
            return values
        return self._text(place)

    def _text(self, place: int) -> pa.Array:
        """Words such as N/A stay. As for any table, the policy says whether they are values."""
        cells = pc.utf8_trim_whitespace(to_arrow(self.fetch(place)))
        if self.separator is not None:
            cells = pc.if_else(pc.equal(cells, ""), None, cells)
        if self._has_decimal_commas(place):
            cells = pc.replace_substring(cells, ",", ".")
        if pc.all(pc.string_is_ascii(cells)).as_py():
            return cells
        return pc.utf8_normalize(cells, "NFC")

    def _has_decimal_commas(self, place: int) -> bool:
        if self.separator in (None, ","):
            return False
        are_numbers = _share(self._cells(place, _SAMPLE), r"^-?\d+(,\d+)?$") == 1
        return are_numbers and self._shown_mark == ","

    def _times(self, place: int) -> pa.Array:
        name = self.names[place]
        cells = self._cells(place)
        first = cells[:_SAMPLE]
        if _share(first, r"^[\d.]+$") == 1 and not dates.look_like_dates(first.drop_null()):
            cells, _ = self._parsed(place)
        try:
            return as_times(cells, name, self._reference_has_day_first(name))
        except BadInput as error:
            raise BadInput(f"{self.path}: {error}") from None

    def _reference_has_day_first(self, name: str) -> bool | None:
        if not isinstance(self.like, Sheet):
            return None
        place = self.like.place(name)
        if place is None or not self.like._is_text(place):
            return None
        return dates.shows_day_first(self.like._cells(place))

    def _numbers(self, place: int) -> pa.Array:
        name = self.names[place]
        values, unit = self._parsed(place)
        if unit:
            log.warning("%s: read %r without its unit, %r", self.path, name, unit)
        is_invalid = pc.is_inf(values)
        if is_invalid.true_count:
            row = pc.index(is_invalid, True).as_py()
            example = shortened(self._cells(place)[row].as_py(), 40)
            what = f"{is_invalid.true_count:,} of the values in {name!r} count as invalid"
            log.warning("%s: %s, such as %r in row %d", self.path, what, example, row + 1)
        return values

    def _parsed(self, place: int) -> tuple[pa.Array, str]:
        """float64, with null for missing and infinity for invalid; and any unit it dropped."""
        cells = self._cells(place)
        with contextlib.suppress(pa.ArrowInvalid):  # most columns need no more than this
            values = cells.cast(pa.float64())
            is_plain = numbers.shown_mark(cells[:50]) == "."
            if is_plain or not pc.match_substring(cells, ".").true_count:
                return values, ""
        distinct = cells.dictionary_encode()
        text, unit = _without_unit(pc.utf8_normalize(distinct.dictionary, "NFKC"))
        bare = numbers.tidy(text)
        mark = numbers.shown_mark(bare) or self._settle_mark(place, bare)
        return numbers.parse(text, mark).take(distinct.indices), unit

    def _settle_mark(self, place: int, text: pa.Array) -> Mark:
        """The decimal mark of a column that shows none.

        It is that of the other columns, else of the reference, else the usual one in such a file.
        """
        value = numbers.first_in_doubt(text)
        if value is None:
            return "."
        if self._shown_mark:
            return self._shown_mark
        like = self.like
        if isinstance(like, Sheet) and like.separator == self.separator and like._shown_mark:
            return like._shown_mark
        if self.separator in (None, ",") or (self.separator != ";" and "," not in value):
            return "."
        plain = re.sub("[.,]", "", value)
        raise BadInput(
            f"{self.path}: {value} in {self.names[place]!r} could be {plain} or a number with "
            "three decimals, and no other value says which: save the file with commas between "
            "cells, or without marks between thousands"
        )

    @cached_property
    def _shown_mark(self) -> Mark | None:
        """The decimal mark that the file's columns of numbers show between them."""
        places = filter(self._is_text, range(len(self.names)))
        samples = [self._cells(place, _SAMPLE) for place in places]
        figures = [sample for sample in samples if _share(sample, r"^[-+]?[\d.,]+$") > 0.5]
        return numbers.shown_mark(pa.chunked_array(figures, pa.string()))


def _without_unit(text: pa.Array) -> tuple[pa.Array, str]:
    """Drops a word such as kg, if it stands beside every number."""
    amounts, units = pc.extract_regex(text, _WITH_UNIT).flatten()
    named = pc.unique(units).drop_null()
    bare_numbers = numbers.parse(text.filter(units.is_null()))
    if len(named) != 1 or pc.is_finite(bare_numbers).true_count:
        return text, ""
    return pc.coalesce(amounts, text), named[0].as_py()


def _share(cells: pa.Array, pattern: str) -> float:
    return pc.mean(pc.match_substring_regex(cells, pattern)).as_py() or 0.0


def _list_of(cell: str | None) -> Any:
    """From JSON, or as NumPy prints it. One that is cut short stays text, and counts as invalid."""
    if cell is None:
        return None
    try:
        return json.loads(cell if "," in cell else _GAP_BETWEEN_NUMBERS.sub(",", cell))
    except (ValueError, RecursionError):
        return cell
