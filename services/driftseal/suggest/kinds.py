"""Which columns are numbers, which are categories, and which would only make noise."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from driftseal.contracts.names import INVALID
from driftseal.rows import dates
from driftseal.rows.frame import Frame
from driftseal.rows.values import as_numbers, as_text, to_arrow
from driftseal.rows.written_numbers import NO_VALUE

NUMERIC = "numeric"
CATEGORICAL = "categorical"
FREE_TEXT = "free text"
AN_ID = "an id"
A_ROW_NUMBER = "a row number"
A_COUNTER = "it only counts upwards"
A_TIME = "a time"
A_DATE_PART = "a part of the date"
NEITHER = "neither numbers nor categories"
EMPTY = "it has no values"

_FEWEST_ROWS = 20  # among fewer, values that all differ are no sign of an id
_MOST_CODES = 100
_LONGEST_CATEGORY = 60
_SAMPLE_ROWS = 2_000
_ID_NAME = re.compile(
    r"(^|[\W_])(?i:id|uuid|guid)$|[a-z]I[dD]$|^(?i:unnamed: \d+|index|level_0|__index_level_0__)$|^$"
)
# Such a name may also be a quantity's, as in `education_num` or `heat_index`.
_KEY_WORDS = "no|nr|num|number|key|pk|sk|seq|sequence|serial|idx|index|ref|row|counter|offset"
_KEY_NAME = re.compile(
    rf"(^|[\W_])(?i:{_KEY_WORDS})\.?$|[a-z]({_KEY_WORDS.title()})$|(?i:(key|number|^id[\W_].*)$)|#$"
)
_TIME_NAME = re.compile(
    r"(?i:(^|[\W_])(ts|time|timestamp|datetime|date|epoch|at)($|[\W_]))|Date|Time"
)
_DATE_PART_NAME = re.compile(
    r"(?i)(.*[\W_])?(year|yr|quarter|season|month|mnth|week|day|weekday|dow|hour|hr)"
    r"(_?of_?\w+|_?(no|num|number|name|index))?"
)
_EPOCHS = [(6e8 * unit, 4e9 * unit) for unit in (1, 1e3, 1e6, 1e9)]
_SPREADSHEET_DAYS = (30_000, 60_000)  # 1982 to 2064
_YEAR_AND_PERIOD = r"(?i)^\s*(19|20)\d\d[-/ ]?(0[1-9]|1[0-2]|q[1-4]|w[0-5]\d)\s*$"
_CALENDAR_WORD = (
    r"(?i)^(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun)[a-z]*"
    r"([- ]\d{2,4})?$"
)


def whole_column(frames: list[Frame], name: str) -> pa.Array:
    """Over all windows, in the type that they share."""
    columns = [frame.column(name) for frame in frames if frame.has(name)]
    if any(np.ndim(column) > 1 for column in columns if isinstance(column, np.ndarray)):
        return pa.array([[]])
    parts = [part for part in map(to_arrow, columns) if part.null_count < len(part)]
    if len({part.type for part in parts}) > 1:
        convert = as_numbers if all(_is_number(part.type) for part in parts) else as_text
        parts = list(map(convert, parts))
    return pa.concat_arrays(parts or [pa.nulls(0)])


def is_declared_categorical(column: object) -> bool:
    """As by pandas's `category`, Polars's `Enum` or Arrow's dictionaries."""
    kind = getattr(column, "type", None)
    if isinstance(kind, pa.DictionaryType):
        return True
    return str(getattr(column, "dtype", "")).lower().startswith(("categor", "enum"))


def kind_of(name: str, values: pa.Array, in_time_order: bool = False) -> str:
    """NUMERIC, CATEGORICAL, FREE_TEXT, or why it is no feature."""
    if pa.types.is_temporal(values.type) and not pa.types.is_duration(values.type):
        return A_TIME
    if _is_number(values.type):
        numbers = as_numbers(values).to_numpy()
        kind = _kind_of_numbers(name, numbers[np.isfinite(numbers)], in_time_order)
        is_grid = kind == A_ROW_NUMBER and pa.types.is_floating(values.type)
        return NUMERIC if is_grid and not values.null_count and not in_time_order else kind
    if values.type == pa.string():
        is_word = pc.is_in(pc.ascii_lower(pc.utf8_trim_whitespace(values)), pa.array(NO_VALUE))
        text = values.filter(pc.invert(is_word)).drop_null()
        return _kind_of_text(name, text, in_time_order) if len(text) else EMPTY
    return {pa.bool_(): CATEGORICAL, pa.null(): EMPTY}.get(values.type, NEITHER)


def is_named_as_time(name: str) -> bool:
    usual = ("time", "timestamp", "ts", "datetime", "date", "event_time", "created_at")
    return name.strip().casefold() in usual


def _is_number(kind: pa.DataType) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_duration)
    return any(test(kind) for test in tests)


def _kind_of_numbers(name: str, numbers: NDArray[np.float64], in_time_order: bool) -> str:
    if not len(numbers):
        return EMPTY
    if _are_times(name, numbers):
        return A_TIME
    distinct = len(np.unique(numbers))
    is_whole = bool((numbers == np.floor(numbers)).all())
    if is_whole and _ID_NAME.search(name):
        return _kind_of_codes(distinct, len(numbers))
    if len(numbers) < _FEWEST_ROWS:
        return NUMERIC
    steps = np.diff(numbers)
    one_way = max((steps >= 0).mean(), (steps <= 0).mean())
    is_rising = _keeps_rising(numbers, distinct)
    if not is_whole:
        return A_COUNTER if in_time_order and one_way == 1 and is_rising else NUMERIC
    if _DATE_PART_NAME.fullmatch(name.strip()) and np.isin(steps, (0, 1)).mean() > 0.8:
        is_sorted_count = not in_time_order and _DATE_PART_NAME.sub(r"\1", name.strip())
        if not is_sorted_count or numbers.min() >= 1900 or (distinct > 1 and numbers.max() <= 53):
            return A_DATE_PART
    span = float(np.ptp(numbers))
    if distinct == len(numbers) and span < 2 * distinct:
        return A_ROW_NUMBER
    if _KEY_NAME.search(name) and distinct > _FEWEST_ROWS:
        is_block = numbers.min() > span and 2 * distinct > _MOST_CODES
        if is_rising or is_block or 2 * distinct > len(numbers):
            return AN_ID
    # Without times, a table that is sorted by a quantity must not pass for one that counts.
    if is_rising and one_way > 0.9 and (in_time_order or _rises_evenly(numbers, distinct)):
        return A_COUNTER
    return NUMERIC


def _are_times(name: str, numbers: NDArray[np.float64]) -> bool:
    least = numbers.min()
    greatest = numbers.max()
    if is_named_as_time(name) and _SPREADSHEET_DAYS[0] <= least and greatest < _SPREADSHEET_DAYS[1]:
        return True
    is_named = bool(_TIME_NAME.search(name))
    if any(low <= least and greatest < high for low, high in _EPOCHS):
        is_rising = least < greatest and bool((np.diff(numbers) >= 0).all())
        return is_named or (len(numbers) >= _FEWEST_ROWS and is_rising)
    for scale in (1, 100, 10**4, 10**8):  # 202603, 20260304, and those with hours or seconds
        if least >= 1970_01 * scale and greatest < 2100_00 * scale:
            months = numbers // scale % 100
            fits = ((months >= 1) & (months <= 12) & (numbers == np.floor(numbers))).all()
            return bool(fits and (is_named or (len(numbers) >= _FEWEST_ROWS and least < greatest)))
    return False


def _keeps_rising(numbers: NDArray[np.float64], distinct: int) -> bool:
    """Whether each tenth of the rows lies beyond the one before, as no season's values do."""
    if distinct < 10:
        return False
    tenths = np.array([np.quantile(part, (0.1, 0.9)) for part in np.array_split(numbers, 10)])
    low, high = (tenths if tenths[-1, 0] >= tenths[0, 0] else tenths[::-1]).T
    return bool((low[1:] >= high[:-1]).all() and (low[2:] > low[:-2]).all())


def _rises_evenly(numbers: NDArray[np.float64], distinct: int) -> bool:
    straightness = abs(np.corrcoef(numbers, np.arange(len(numbers)))[0, 1])
    return distinct > _MOST_CODES and straightness > 0.998


def _kind_of_text(name: str, text: pa.Array, in_time_order: bool) -> str:
    sample = text[:: -(-len(text) // _SAMPLE_ROWS)]
    is_invalid = pc.equal(sample, INVALID)
    if _share(is_invalid) > 0.5:  # too long for a category, or no text at all
        return FREE_TEXT
    counts = pc.value_counts(text).field(1).to_numpy()
    if _ID_NAME.search(name):
        return _kind_of_codes(len(counts), len(text))
    if _share(dates.are_dates(sample)) > 0.9 or _are_times_in_digits(name, sample):
        return A_TIME
    is_period = _share(pc.match_substring_regex(sample, _YEAR_AND_PERIOD)) == 1
    in_runs = len(text) >= _FEWEST_ROWS and _share(pc.equal(text[1:], text[:-1])) > 0.8
    if is_period or (in_runs and _share(pc.match_substring_regex(sample, _CALENDAR_WORD)) == 1):
        return A_DATE_PART
    if _is_named_as_clock(name, sample):
        return A_TIME
    is_scattered = len(text) >= _FEWEST_ROWS and (counts == 1).sum() > 0.9 * len(text)
    if _are_quantities(sample, len(counts), mostly_distinct=2 * len(counts) > len(text)):
        return kind_of(name, as_numbers(text), in_time_order)
    spaces = pc.mean(pc.count_substring(sample, " ")).as_py()
    is_long = pc.mean(pc.utf8_length(sample)).as_py() > _LONGEST_CATEGORY
    if is_long or (spaces >= 5 and len(counts) > _MOST_CODES):
        return FREE_TEXT
    if spaces < 0.5 and _is_key(name, text, len(counts), in_time_order):
        return AN_ID
    if is_scattered:
        is_coded = spaces < 0.5 and _share(pc.match_substring_regex(sample, r"\d")) > 0.9
        return "an id or free text: too few values repeat" if is_coded else FREE_TEXT
    return CATEGORICAL


def _are_times_in_digits(name: str, text: pa.Array) -> bool:
    is_digits = pc.match_substring_regex(text, r"^\d{8,19}$")
    return _share(is_digits) > 0.9 and _are_times(
        name, as_numbers(text.filter(is_digits)).to_numpy()
    )


def _is_named_as_clock(name: str, text: pa.Array) -> bool:
    """10:30:00 is a duration under any other name."""
    return is_named_as_time(name) and _share(pc.match_substring_regex(text, r"^\d\d?:\d\d")) > 0.9


def _are_quantities(text: pa.Array, distinct: int, mostly_distinct: bool) -> bool:
    """Codes look like numbers too, but they are whole, and repeat or keep their leading zeros."""
    if np.isfinite(as_numbers(text).to_numpy()).mean() <= 0.9:
        return False
    digits_only = _share(pc.match_substring_regex(text, r"^\d+$"))
    if digits_only < 0.5:
        return distinct > 10
    if _share(pc.match_substring_regex(text, r"^0\d")) or (
        digits_only == 1 and not mostly_distinct
    ):
        return False
    return distinct > _MOST_CODES // 2


def _is_key(name: str, text: pa.Array, distinct: int, in_time_order: bool) -> bool:
    """A prefix and a number that counts, such as INV-1042."""
    digits = pc.struct_field(pc.extract_regex(text, r"^\D*(?P<digits>\d{1,15})\D*$"), "digits")
    if digits.null_count > 0.1 * len(text) or distinct <= _FEWEST_ROWS:
        return False
    numbers = digits.drop_null().cast(pa.float64()).to_numpy()
    counting = (AN_ID, A_COUNTER) if len(text) > distinct else (AN_ID, A_COUNTER, A_ROW_NUMBER)
    return _kind_of_numbers(name, numbers, in_time_order) in counting


def _kind_of_codes(distinct: int, rows: int) -> str:
    """A store's id is a category, and a customer's is not."""
    return CATEGORICAL if distinct <= min(_MOST_CODES, rows // _FEWEST_ROWS) else AN_ID


def _share(flags: pa.Array) -> float:
    return float(flags.true_count / len(flags))
