"""Columns that only number or identify rows. A name is never enough: the values must fit it."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftseal.suggest.names import is_named_as_quantity, words_of
from driftseal.suggest.sequences import (
    FEWEST_ROWS,
    NEARLY_ALL,
    Numbers,
    is_evenly_spread,
    matching_share,
    monotone_share,
)

MOST_CODES = 100  # more different values are no list of stores or the like
_FEWEST_ROWS_PER_CODE = 5
_FEWEST_STEPS = 4  # fewer different values are often in order by chance
_FEWEST_RISING = 10  # different values: one for each tenth of the rows
_STRAIGHT_LINE = 0.998  # a counter's correlation with the row number
_CLOSE_DISTANCE = 10
_CLOSE_PAIRS_PER_TIE = 2 * _CLOSE_DISTANCE  # a number has so many close ones, and one equal
_FEWEST_EXPECTED_TIES = 10  # where so many are expected, none at all is no accident

_ID_NAME = re.compile(
    r"""
    (^|[\W_]) (?i:id|uuid|guid) $                      # store_id
    | [a-z] I[dD] $                                    # storeId
    | ^ (?i:unnamed:\ \d+|index|level_0|__index_level_0__)? $  # an index that pandas saved
    """,
    re.VERBOSE,
)
_ROW_KEY_NAME = re.compile(r"id|uuid|guid|index|level 0|unnamed \d+|")

# Things that are numbered as they happen. Their numbers never come back, as a store's do.
_EVENTS = {
    *("booking", "invoice", "order", "receipt", "shipment", "ticket", "transaction", "txn"),
    *("batch", "request", "run", "session"),
}
# Alone, these also name a kind of thing, which is a category.
_OTHER_EVENTS = {"build", "event", "job", "message", "trace"}
_KEY_WORDS = {"no", "nr", "key", "pk", "sk", "seq", "sequence", "serial", "ref", "#"}
# These also name quantities, as in `education_num` and `price_index`.
_COUNT_WORDS = {"num", "number", "idx", "index", "row", "counter", "offset"}
_SUM_WORDS = {"count", "cum", "cumulative", "running", "total"}
_EVENT_KEYS = {
    event + suffix  # such as "orderid"
    for event in _EVENTS | _OTHER_EVENTS
    for suffix in {"id", "uuid"} | _KEY_WORDS | _COUNT_WORDS
}

_LAST_NUMBER = r"^(?P<prefix>.*?)(?P<digits>\d{1,15})\D*$"
_HEXADECIMAL = r"(?i)^(0x)?[0-9a-f]{4,32}$"


def is_named_as_id(name: str) -> bool:
    return bool(_ID_NAME.search(name))


def is_named_as_own_key(name: str) -> bool:
    """Whether it names the row's own key, as `id` and `request_id` do, and not a customer's."""
    return _is_named_as_event_key(name) or bool(_ROW_KEY_NAME.fullmatch(" ".join(words_of(name))))


def _is_named_as_event_key(name: str) -> bool:
    """As `invoice`, `InvoiceNo` and `last_orderid` are."""
    words = words_of(name)
    if " ".join(words) in _EVENTS:
        return True
    endings = {"".join(words[-1:]), "".join(words[-2:])}
    return not _EVENT_KEYS.isdisjoint(endings)


def _is_named_as_key(name: str) -> bool:
    """As an event's key is, and also `store_no`, `Store #` and `id_store`."""
    words = words_of(name)
    if not words:
        return False
    if _is_named_as_event_key(name) or words[-1] in _KEY_WORDS:
        return True
    return len(words) > 1 and words[0] == "id" and not is_named_as_quantity(name)


def _is_named_as_count(name: str) -> bool:
    """As `row_num` and `custkey` are. So is `Turkey`, so the values must show more."""
    words = words_of(name)
    if not words:
        return False
    return words[-1] in _COUNT_WORDS or words[-1].endswith(("key", "number"))


def _is_named_as_measurement(name: str) -> bool:
    """As `price` is, but not `total_bytes`, which may be a running sum."""
    return is_named_as_quantity(name) and _SUM_WORDS.isdisjoint(words_of(name))


def are_row_numbers(numbers: Numbers, distinct: int) -> bool:
    return bool(distinct == len(numbers) and np.ptp(numbers) < 2 * distinct)


def is_counter(name: str, numbers: Numbers, distinct: int, in_time_order: bool) -> bool:
    """Whether whole numbers rise with the rows, and not because the table is sorted by them."""
    may_be_sort_key = _may_be_codes(name, numbers, distinct) or _is_named_as_measurement(name)
    if may_be_sort_key and not in_time_order:
        return False
    one_way = monotone_share(numbers)
    if _is_named_as_key(name):
        return keeps_rising(numbers, distinct) or (one_way == 1 and distinct >= _FEWEST_STEPS)
    if not keeps_rising(numbers, distinct):
        return False
    # Several writers may take numbers slightly out of turn, but these still lie on a line.
    straightness = abs(np.corrcoef(numbers, np.arange(len(numbers)))[0, 1])
    if distinct > MOST_CODES and straightness > _STRAIGHT_LINE:
        return True
    if one_way <= NEARLY_ALL:
        return False
    if in_time_order or _never_repeat(numbers, distinct):
        return True
    return _is_named_as_count(name) and distinct > FEWEST_ROWS and is_evenly_spread(numbers)


def are_shuffled_keys(name: str, numbers: Numbers, distinct: int) -> bool:
    """Whether whole numbers were handed out one after another, though the rows do not show it."""
    if _may_be_codes(name, numbers, distinct):
        return False
    if _is_named_as_key(name):
        is_block = numbers.min() > np.ptp(numbers) and 2 * distinct > MOST_CODES
        return _never_repeat(numbers, distinct) or bool(is_block and is_evenly_spread(numbers))
    return _is_named_as_count(name) and _never_repeat(numbers, distinct)


def _may_be_codes(name: str, numbers: Numbers, distinct: int) -> bool:
    """Whether a few values repeat, as stores' numbers do, and are no run of batches or the like."""
    if distinct >= _FEWEST_RISING and _is_named_as_event_key(name):
        return False
    return distinct <= min(MOST_CODES, len(numbers) // _FEWEST_ROWS_PER_CODE)


def keeps_rising(numbers: Numbers, distinct: int) -> bool:
    """Whether each tenth of the rows lies beyond the one before, as no season's values do."""
    if distinct < _FEWEST_RISING:
        return False
    tenths = np.array_split(numbers, _FEWEST_RISING)
    ranges = np.array([np.quantile(tenth, (0.1, 0.9)) for tenth in tenths])  # without outliers
    if ranges[-1, 0] < ranges[0, 0]:
        ranges = ranges[::-1]
    low, high = ranges.T
    return bool((low[1:] >= high[:-1]).all() and (low[2:] > low[:-2]).all())


def texts_are_keys(name: str, text: pa.Array, in_time_order: bool) -> bool:
    """Whether they hold a number that counts, as INV-1042, ORD-2026-000123 and 98a2f0 do."""
    if len(text) < FEWEST_ROWS:
        return False
    encoded = text.dictionary_encode()
    spellings = encoded.dictionary
    if matching_share(spellings, _HEXADECIMAL) == 1 and matching_share(spellings, r"^\d+$") < 1:
        values = pa.array([float(int(spelling, 16)) for spelling in spellings.to_pylist()])
    else:
        prefixes, digits = pc.extract_regex(spellings, _LAST_NUMBER).flatten()
        values = digits.cast(pa.float64())
        prefix = prefixes[0].as_py() or ""
        # run-17 says what it is, under any name.
        if _is_named_as_key(prefix) and not _is_named_as_event_key(name):
            name = prefix

    numbers = values.take(encoded.indices).drop_null().to_numpy()
    if len(numbers) < NEARLY_ALL * len(text):
        return False
    distinct = len(np.unique(numbers))
    return (
        are_row_numbers(numbers, distinct)
        or is_counter(name, numbers, distinct, in_time_order)
        or are_shuffled_keys(name, numbers, distinct)
    )


def _never_repeat(numbers: Numbers, distinct: int) -> bool:
    """Whether no two are equal, though they lie so close that measurements would often be."""
    if distinct < len(numbers):
        return False
    close_pairs = np.count_nonzero(np.diff(np.sort(numbers)) <= _CLOSE_DISTANCE)
    expected_ties = close_pairs / _CLOSE_PAIRS_PER_TIE
    return bool(expected_ties >= _FEWEST_EXPECTED_TIES)
