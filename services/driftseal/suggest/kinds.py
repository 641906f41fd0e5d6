"""Which columns are numbers, which are categories, and which would only make noise."""

import math
from enum import Enum, auto

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftseal.contracts.names import INVALID
from driftseal.rows.frame import Frame
from driftseal.rows.values import as_numbers, as_text, to_arrow
from driftseal.rows.written_numbers import NO_VALUE
from driftseal.suggest import date_columns, key_columns
from driftseal.suggest.key_columns import MOST_CODES
from driftseal.suggest.sequences import (
    FEWEST_ROWS,
    NEARLY_ALL,
    Numbers,
    are_whole,
    matching_share,
    monotone_share,
    true_share,
)

LONGEST_CATEGORY = 60
_SAMPLE_ROWS = 2_000


class ColumnKind(Enum):
    """What a column holds. The first three become features, and the others are left out."""

    NUMERIC = auto()
    CATEGORICAL = auto()
    FREE_TEXT = auto()

    ID = auto()
    ID_OR_TEXT = auto()
    ROW_NUMBER = auto()
    COUNTER = auto()
    TIME = auto()
    DATE_PART = auto()
    MODEL_REVISION = auto()
    EMPTY = auto()
    UNSUPPORTED = auto()
    UNSUPPORTED_ITEMS = auto()  # lists, whose length is still a feature
    NAME_TOO_LONG = auto()


def whole_column(frames: list[Frame], name: str) -> pa.Array:
    """A column over all of the frames, in the type that they share."""
    columns = [frame.column(name) for frame in frames if frame.has(name)]
    if any(isinstance(column, np.ndarray) and column.ndim > 1 for column in columns):
        return pa.array([[]])
    parts = [part for part in map(to_arrow, columns) if part.null_count < len(part)]
    if not parts:
        return pa.nulls(0)
    types = {part.type for part in parts}
    if len(types) > 1 and all(map(is_number_type, types)):
        parts = list(map(as_numbers, parts))
    elif len(types) > 1 or types <= {pa.binary(), pa.large_binary()}:
        parts = list(map(as_text, parts))
    return pa.concat_arrays(parts)


def is_declared_categorical(column: object) -> bool:
    """Whether its type is pandas's `category`, Polars's `Enum` or an Arrow dictionary."""
    if isinstance(getattr(column, "type", None), pa.DictionaryType):
        return True
    return str(getattr(column, "dtype", "")).lower().startswith(("categor", "enum"))


def kind_of(name: str, values: pa.Array, in_time_order: bool = False) -> ColumnKind:
    """`in_time_order` says that the values are known to be in the order of their rows' times."""
    if is_number_type(values.type):
        numbers = as_numbers(values).to_numpy()
        kind = _kind_of_numbers(name, numbers[np.isfinite(numbers)], in_time_order)
        # Row numbers are floats only where a gap made them so. Others are a grid of measurements.
        is_grid = pa.types.is_floating(values.type) and not values.null_count
        if kind is ColumnKind.ROW_NUMBER and is_grid and not in_time_order:
            return ColumnKind.NUMERIC
        return kind
    if pa.types.is_temporal(values.type):
        return ColumnKind.TIME
    if values.type == pa.string():
        plain = pc.ascii_lower(pc.utf8_trim_whitespace(values))
        means_missing = pc.is_in(plain, pa.array(NO_VALUE))
        text = values.filter(pc.invert(means_missing)).drop_null()
        return _kind_of_text(name, text, in_time_order)
    if values.type == pa.bool_():
        return ColumnKind.CATEGORICAL
    if values.type == pa.null():
        return ColumnKind.EMPTY
    return ColumnKind.UNSUPPORTED


def is_number_type(kind: pa.DataType) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_duration)
    return any(test(kind) for test in tests)


def _kind_of_numbers(name: str, numbers: Numbers, in_time_order: bool) -> ColumnKind:
    if not len(numbers):
        return ColumnKind.EMPTY
    if date_columns.numbers_are_times(name, numbers):
        return ColumnKind.TIME
    distinct = len(np.unique(numbers))
    if not are_whole(numbers):
        is_total = in_time_order and len(numbers) >= FEWEST_ROWS and monotone_share(numbers) == 1
        if is_total and key_columns.keeps_rising(numbers, distinct):
            return ColumnKind.COUNTER
        return ColumnKind.NUMERIC

    if key_columns.is_named_as_id(name):
        if not _are_codes(distinct, len(numbers)):
            return ColumnKind.ID
        is_counter = key_columns.is_counter(name, numbers, distinct, in_time_order)
        return ColumnKind.ID if is_counter else ColumnKind.CATEGORICAL
    if len(numbers) < FEWEST_ROWS:
        return ColumnKind.NUMERIC
    if date_columns.numbers_are_date_parts(name, numbers, in_time_order):
        return ColumnKind.DATE_PART
    if key_columns.are_row_numbers(numbers, distinct):
        return ColumnKind.ROW_NUMBER
    if key_columns.is_counter(name, numbers, distinct, in_time_order):
        return ColumnKind.COUNTER
    if key_columns.are_shuffled_keys(name, numbers, distinct):
        return ColumnKind.ID
    return ColumnKind.NUMERIC


def _kind_of_text(name: str, text: pa.Array, in_time_order: bool) -> ColumnKind:
    if not len(text):
        return ColumnKind.EMPTY
    sample = text[:: math.ceil(len(text) / _SAMPLE_ROWS)]
    if true_share(pc.equal(sample, INVALID)) > 0.5:  # too long for a category, or no text at all
        return ColumnKind.FREE_TEXT
    counts = pc.value_counts(text).field(1).to_numpy()
    distinct = len(counts)
    if key_columns.is_named_as_id(name):
        if not _are_codes(distinct, len(text)):
            return ColumnKind.ID
        are_keys = key_columns.texts_are_keys(name, text, in_time_order)
        return ColumnKind.ID if are_keys else ColumnKind.CATEGORICAL
    if date_columns.texts_are_times(name, sample):
        return ColumnKind.TIME
    if date_columns.texts_are_date_parts(name, text, sample, in_time_order):
        return ColumnKind.DATE_PART
    if _are_quantities(sample, distinct, mostly_distinct=2 * distinct > len(text)):
        return kind_of(name, as_numbers(text), in_time_order)

    mean_spaces = pc.mean(pc.count_substring(sample, " ")).as_py()
    mean_length = pc.mean(pc.utf8_length(sample)).as_py()
    if mean_length > LONGEST_CATEGORY or (mean_spaces >= 5 and distinct > MOST_CODES):
        return ColumnKind.FREE_TEXT
    is_one_word = mean_spaces < 0.5
    if is_one_word and key_columns.texts_are_keys(name, text, in_time_order):
        return ColumnKind.ID
    seldom_repeats = len(text) >= FEWEST_ROWS and (counts == 1).sum() > NEARLY_ALL * len(text)
    if not seldom_repeats:
        return ColumnKind.CATEGORICAL
    if is_one_word and matching_share(sample, r"\d") > NEARLY_ALL:
        return ColumnKind.ID_OR_TEXT
    return ColumnKind.FREE_TEXT


def _are_quantities(text: pa.Array, distinct: int, mostly_distinct: bool) -> bool:
    """Codes look like numbers too, but they are whole, and repeat or keep their leading zeros."""
    if np.isfinite(as_numbers(text).to_numpy()).mean() <= NEARLY_ALL:
        return False
    whole_share = matching_share(text, r"^\d+$")
    if whole_share < 0.5:
        return distinct > 10
    if matching_share(text, r"^0\d"):
        return False
    if whole_share == 1 and not mostly_distinct:
        return False
    return distinct > MOST_CODES // 2


def _are_codes(distinct: int, rows: int) -> bool:
    """A store's id is a category, because a few values each come often. A customer's is not."""
    return distinct <= min(MOST_CODES, rows // FEWEST_ROWS)
