"""Columns that only number or identify rows. A name is never enough: the values must fit it."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftseal.suggest.sequences import (
    FEWEST_ROWS,
    Numbers,
    is_evenly_spread,
    matching_share,
    monotone_share,
)

MOST_CODES = 100  # more different values are no list of stores or the like

_ID_NAME = re.compile(
    r"(^|[\W_])(?i:id|uuid|guid)$|[a-z]I[dD]$"
    r"|^(?i:unnamed: \d+|index|level_0|__index_level_0__)$|^$"
)
# Things that are numbered as they happen. Their numbers never come back, as a store's do.
_EVENTS = "batch|booking|invoice|order|receipt|request|run|session|shipment|ticket|transaction|txn"
# Alone, these also name a kind of thing, which is a category.
_OTHER_EVENTS = "build|event|job|message|trace"
_KEY_WORDS = "no|nr|key|pk|sk|seq|sequence|serial|ref"
# These also name quantities, as in `education_num` and `price_index`.
_COUNT_WORDS = "num|number|idx|index|row|counter|offset"
_EVENT_KEY = (
    rf"^({_EVENTS})$|(^| )({_EVENTS}|{_OTHER_EVENTS}) ?(id|uuid|{_KEY_WORDS}|{_COUNT_WORDS})$"
)
_KEY_NAME = re.compile(rf"{_EVENT_KEY}|(^| )({_KEY_WORDS})$|^id |#$")
_OWN_KEY_NAME = re.compile(rf"{_EVENT_KEY}|^(id|uuid|guid|index|level 0|unnamed \d+|)$")
_COUNT_NAME = re.compile(rf"(^| )({_COUNT_WORDS})$|(key|number)$")
_WORD_BREAK = re.compile(r"[^\w#]+|_+|(?<=[a-z])(?=[A-Z])")

_LAST_NUMBER = r"^(?P<prefix>.*?)(?P<digits>\d{1,15})\D*$"
_HEXADECIMAL = r"(?i)^(0x)?[0-9a-f]{4,32}$"


def is_named_as_id(name: str) -> bool:
    return bool(_ID_NAME.search(name))


def is_named_as_own_key(name: str) -> bool:
    """Whether it names the row's own key, as `id` and `request_id` do, and not a customer's."""
    return bool(_OWN_KEY_NAME.search(_words(name)))


def are_row_numbers(numbers: Numbers, distinct: int) -> bool:
    return bool(distinct == len(numbers) and np.ptp(numbers) < 2 * distinct)


def is_counter(name: str, numbers: Numbers, distinct: int, in_time_order: bool) -> bool:
    """Whether whole numbers rise with the rows, and not because the table is sorted by them."""
    one_way = monotone_share(numbers)
    if _KEY_NAME.search(_words(name)):
        return keeps_rising(numbers, distinct) or (one_way == 1 and distinct > 3)
    if not keeps_rising(numbers, distinct):
        return False
    # Several writers may take numbers slightly out of turn, but these still lie on a line.
    straightness = abs(np.corrcoef(numbers, np.arange(len(numbers)))[0, 1])
    if distinct > MOST_CODES and straightness > 0.998:
        return True
    if one_way <= 0.9:
        return False
    if in_time_order or _never_repeat(numbers, distinct):
        return True
    is_named_as_count = bool(_COUNT_NAME.search(_words(name)))
    return is_named_as_count and distinct > FEWEST_ROWS and is_evenly_spread(numbers)


def are_shuffled_keys(name: str, numbers: Numbers, distinct: int) -> bool:
    """Whether whole numbers were handed out one after another, though the rows do not show it."""
    if _KEY_NAME.search(_words(name)):
        is_block = numbers.min() > np.ptp(numbers) and 2 * distinct > MOST_CODES
        return _never_repeat(numbers, distinct) or bool(is_block and is_evenly_spread(numbers))
    return bool(_COUNT_NAME.search(_words(name))) and _never_repeat(numbers, distinct)


def keeps_rising(numbers: Numbers, distinct: int) -> bool:
    """Whether each tenth of the rows lies beyond the one before, as no season's values do."""
    if distinct < 10:
        return False
    tenths = np.array([np.quantile(part, (0.1, 0.9)) for part in np.array_split(numbers, 10)])
    if tenths[-1, 0] < tenths[0, 0]:
        tenths = tenths[::-1]
    low, high = tenths.T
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
        if _KEY_NAME.search(_words(prefix)):  # run-17 says what it is, under any name
            name = prefix

    numbers = values.take(encoded.indices).drop_null().to_numpy()
    if len(numbers) < 0.9 * len(text):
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
    close_pairs = np.count_nonzero(np.diff(np.sort(numbers)) <= 10)
    ties_by_chance = close_pairs / 20
    return bool(ties_by_chance >= 10)


def _words(name: str) -> str:
    """`InvoiceNo.` and `invoice_no` are both "invoice no"."""
    return _WORD_BREAK.sub(" ", name).strip().lower()
