"""The words of a column's name, however it is spelled."""

import re

_WORD_BREAK = re.compile(
    r"""
    [^\w\#]+ | _+                  # order date, order_date
    | (?<=[a-z])(?=[A-Z\d\#])      # orderDate, date2, order#
    | (?<=[A-Z])(?=[A-Z][a-z]{2})  # UTCDate
    """,
    re.VERBOSE,
)
_PREPOSITIONS = {"at", "per", "to", "since"}
_QUANTITIES = {
    *("amount", "balance", "cost", "income", "price", "revenue", "salary"),
    *("bytes", "count", "records", "rows", "score", "size", "tokens"),
    *("duration", "latency"),
}


def words_of(name: str) -> list[str]:
    """`InvoiceNo.` and `invoice_no` both give "invoice" and "no"."""
    return [word.lower() for word in _WORD_BREAK.split(name) if word]


def subject_of(words: list[str]) -> list[str]:
    """The words that say what is measured: `salary_at_start_date` is a salary, and no date."""
    for position in range(1, len(words) - 1):
        if words[position] in _PREPOSITIONS:
            return words[:position]
    return words


def has_quantity(words: list[str]) -> bool:
    """Whether any of the words names something that is measured, such as "bytes" or "price"."""
    return not _QUANTITIES.isdisjoint(words)


def is_named_as_quantity(name: str) -> bool:
    """As `unit_price` and `income_at_signup` are, but not `price_date`."""
    subject = subject_of(words_of(name))
    return has_quantity(subject[-1:])
