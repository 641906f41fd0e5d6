"""Which columns are numbers, which are categories, and which would only make noise."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from driftseal.contracts.names import INVALID
from driftseal.rows.frame import Frame
from driftseal.rows.values import as_numbers, as_text, to_arrow
from driftseal.workbench.suggest.vocabulary import MOST_LISTED

NUMERIC, CATEGORICAL = "numeric", "categorical"
AN_ID, A_ROW_NUMBER, A_TIME, A_DATE_PART = "an id", "a row number", "a time", "a part of the date"
_NEITHER = "neither numbers nor categories"
_FEWEST_ROWS = 20  # among fewer, values that all differ are no sign of an id
_MOST_CODES = 100
_LONGEST_CATEGORY = 60
_ID_NAME = re.compile(r"(^|[\W_])(?i:id|uuid|guid)$|[a-z]I[dD]$|^(?i:unnamed: 0|index|__index_level_0__)$|^$")
_TIME_NAME = re.compile(r"(?i)(^|[\W_])(ts|time|timestamp|datetime|date|epoch|at)($|[\W_])")
_DATE_PART_NAME = re.compile(r"(?i)(year|yr|quarter|season|month|mnth|week|day|weekday|dow|hour|hr)(_?of_?\w+)?")
_DATE = r"^\s*(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})([T ]\d|\s*$)"
_DATE_RANGES = ((19e6, 21e6), *((6e8 * unit, 4e9 * unit) for unit in (1, 1e3, 1e6, 1e9)))  # 20260304, and epochs
_SPREADSHEET_DAYS = 30_000, 60_000  # 1982 to 2064


@dataclass
class Features:
    numeric: list[str] = field(default_factory=list)
    categorical: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)  # each with why


def sort_features(frames: list[Frame], taken: Collection[str]) -> Features:
    spoken_for = {name.strip().casefold() for name in taken}
    names = {name.strip().casefold(): name for frame in frames[:0:-1] for name in frame.names}
    for name in frames[0].names:
        names.pop(name.strip().casefold(), None)
    kinds = {
        name: kind_of(name, whole_column(frames, name))
        for name in (*frames[0].names, *names.values())
        if name.strip().casefold() not in spoken_for
    }
    if len(kinds) == 1 and A_ROW_NUMBER in kinds.values() and not taken:  # nobody checks a table of only row numbers
        kinds = dict.fromkeys(kinds, NUMERIC)
    features = Features()
    for name, kind in kinds.items():
        if kind in (NUMERIC, CATEGORICAL):
            getattr(features, kind).append(name)
        else:
            features.left_out[name] = kind
    return features


def whole_column(frames: list[Frame], name: str) -> pa.Array:
    """Over all windows, in the type that they share."""
    columns = [column for frame in frames if (column := frame.column(name)) is not None]
    if any(np.ndim(column) > 1 for column in columns if isinstance(column, np.ndarray)):
        return pa.array([[]])
    parts = [part for part in map(to_arrow, columns) if part.null_count < len(part)] or [pa.nulls(0)]
    if len({part.type for part in parts}) > 1:
        parts = list(map(as_numbers if all(_is_number(part.type) for part in parts) else as_text, parts))
    return pa.concat_arrays(parts)


def kind_of(name: str, values: pa.Array) -> str:
    """NUMERIC, CATEGORICAL, or why it is no feature."""
    if pa.types.is_temporal(values.type) and not pa.types.is_duration(values.type):
        return A_TIME
    if _is_number(values.type):
        numbers = as_numbers(values).to_numpy()
        kind = _kind_of_numbers(name, numbers[np.isfinite(numbers)])
        return NUMERIC if kind == A_ROW_NUMBER and pa.types.is_floating(values.type) else kind
    if values.type == pa.string():
        return _kind_of_text(name, values.drop_null())
    return {pa.bool_(): CATEGORICAL, pa.null(): "it has no values"}.get(values.type, _NEITHER)


def _is_number(kind: pa.DataType) -> bool:
    tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_duration
    return any(test(kind) for test in tests)


def _kind_of_numbers(name: str, numbers: NDArray[np.float64]) -> str:
    if not len(numbers):
        return "it has no values"
    least, greatest = float(numbers.min()), float(numbers.max())
    if _TIME_NAME.search(name) and any(low <= least and greatest < high for low, high in _DATE_RANGES):
        return A_TIME
    if is_named_as_time(name) and least >= _SPREADSHEET_DAYS[0] and greatest < _SPREADSHEET_DAYS[1]:
        return A_TIME
    if (numbers != np.floor(numbers)).any():
        return NUMERIC
    distinct = len(np.unique(numbers))
    if _ID_NAME.search(name):
        return _kind_of_codes(distinct, len(numbers))
    if len(numbers) >= _FEWEST_ROWS:
        steps = np.diff(numbers)
        if _DATE_PART_NAME.fullmatch(name.strip()) and np.isin(steps, (0, 1)).mean() > 0.8:
            return A_DATE_PART
        if distinct == len(numbers) and greatest - least < 2 * distinct:
            return A_ROW_NUMBER
        if (steps > 0).all() and any(low <= least and greatest < high for low, high in _DATE_RANGES[1:]):
            return A_TIME
    return NUMERIC


def _kind_of_text(name: str, text: pa.Array) -> str:
    if 2 * pc.equal(text, INVALID).true_count > len(text):  # what lists, dicts and bytes are read as
        return _NEITHER
    counts = np.sort(pc.value_counts(text).field(1).to_numpy())
    if _ID_NAME.search(name):
        return _kind_of_codes(len(counts), len(text))
    sample = text[:: -(-len(text) // 2_000)]
    if _share(pc.match_substring_regex(sample, _DATE)) > 0.9:
        return A_TIME
    if _is_numbers_with_stray_words(sample, len(counts)):
        return kind_of(name, as_numbers(text))
    worded = pc.mean(pc.count_substring(sample, " ")).as_py() >= 5
    if pc.mean(pc.utf8_length(sample)).as_py() > _LONGEST_CATEGORY or (worded and len(counts) > _MOST_CODES):
        return "free text"
    scattered = (counts == 1).sum() > len(text) / 2 or counts[-MOST_LISTED:].sum() <= len(text) / 2
    return "an id or free text: too few values repeat" if scattered and len(text) >= _FEWEST_ROWS else CATEGORICAL


def _is_numbers_with_stray_words(text: pa.Array, distinct: int) -> bool:
    """Codes look like numbers too, but are few, or keep their leading zeros."""
    varied = distinct > (10 if _share(pc.match_substring(text, ".")) > 0.5 else _MOST_CODES // 2)
    padded = _share(pc.match_substring_regex(text, r"^0\d"))
    return varied and not padded and bool(np.isfinite(as_numbers(text).to_numpy()).mean() > 0.9)


def _kind_of_codes(distinct: int, rows: int) -> str:
    """A store's id is a category, and a customer's is not."""
    return CATEGORICAL if distinct <= min(_MOST_CODES, rows // _FEWEST_ROWS) else AN_ID


def _share(flags: pa.Array) -> float:
    return float(flags.true_count / len(flags))


def is_named_as_time(name: str) -> bool:
    return name.strip().casefold() in ("time", "timestamp", "ts", "datetime", "date", "event_time", "created_at")
