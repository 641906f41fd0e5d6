"""A model's answers, as the columns that the output check compares."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from driftseal.checks.output.policy import OutputPolicy
from driftseal.contracts.names import INVALID, UNREADABLE_LABEL
from driftseal.rows import layout
from driftseal.rows.parts import HAS
from driftseal.rows.values import label_set
from driftseal.rows.vocabulary import Vocabulary

LABEL = "label"
SCORE = "score"
CONFIDENCE = "confidence"
LIKELIEST_CLASS = "likeliest_class"

_WATCHED_PROBABILITIES = range(3, 21)  # two classes say no more than confidence and likeliest class
_GREATEST_PROBABILITY = 1.001  # with room for rounding


def label_names(section: OutputPolicy) -> list[str]:
    if section.label_sets:
        return [f"{LABEL}.{HAS}{label}" for label in section.labels or ()]
    return [LABEL] if section.labels else []


def number_names(section: OutputPolicy) -> list[str]:
    """Those that the section `numbers` watches."""
    if not section.numbers:
        return []
    classes = section.numbers.classes or 0
    names: list[str] = list(section.numbers.watch)
    if classes:
        names.append(LIKELIEST_CLASS)
    if classes in _WATCHED_PROBABILITIES:
        names += [f"probability.{number}" for number in range(classes)]
    return names


def answer_columns(section: OutputPolicy, rows: pa.Table) -> dict[str, pa.ChunkedArray]:
    """The watched columns that the rows have."""
    present = rows.schema.names
    columns: dict[str, pa.ChunkedArray] = {}
    if layout.LABEL in present and section.label_sets:
        columns |= dict(zip(label_names(section), _memberships(section, rows), strict=True))
    elif layout.LABEL in present:
        # An invalid label is still an answer, so it is counted as one that no vocabulary lists.
        labels = rows[layout.LABEL]
        is_invalid = pc.equal(labels, INVALID)
        has_invalid = pc.any(is_invalid).as_py()
        columns[LABEL] = pc.if_else(is_invalid, UNREADABLE_LABEL, labels) if has_invalid else labels
    if layout.SCORE in present:
        columns[SCORE] = rows[layout.SCORE]
    if layout.PROBABILITIES in present and section.numbers:
        columns |= _of_probabilities(rows[layout.PROBABILITIES], section.numbers.classes or 0)
    watched = [*label_names(section), *number_names(section)]
    return {name: columns[name] for name in watched if name in columns}


def _memberships(section: OutputPolicy, rows: pa.Table) -> list[pa.ChunkedArray]:
    """For each listed label, "True" in the rows that have it."""
    vocabulary = Vocabulary(section.labels or (), bool(section.ignore_spelling))
    distinct = rows[layout.LABEL].combine_chunks().dictionary_encode("encode")
    sets = [label_set(text) for text in distinct.dictionary.to_pylist()]
    items = pa.chunked_array([[item for items in sets for item in items]], pa.string())
    owners = np.repeat(np.arange(len(sets)), [len(items) for items in sets])
    holds = np.zeros((len(vocabulary.values) + 1, len(sets)), np.int8)
    holds[vocabulary.codes(items), owners] = 1
    truths = pa.array(["False", "True"])
    return [pa.chunked_array([truths.take(row).take(distinct.indices)]) for row in holds[:-1]]


def _of_probabilities(lists: pa.ChunkedArray, classes: int) -> dict[str, pa.ChunkedArray]:
    """A row is missing without probabilities, and invalid with one outside 0 to 1."""
    values = pc.list_flatten(lists).to_numpy()
    values = np.where((values >= 0) & (values <= _GREATEST_PROBABILITY), values, np.inf)
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    starts = lengths.cumsum() - lengths
    greatest = np.full(len(lengths), np.nan)
    greatest[lengths > 0] = np.maximum.reduceat(values, starts[lengths > 0])
    columns = {CONFIDENCE: pa.chunked_array([greatest])}
    if not classes:
        return columns
    usable = np.isfinite(greatest) & (lengths == classes)
    table: NDArray[np.float64] = values[starts[usable, None] + np.arange(classes)]
    likeliest = np.full(len(lengths), INVALID, object)
    likeliest[lengths == 0] = None
    likeliest[usable] = table.argmax(axis=1).astype(str)
    columns[LIKELIEST_CLASS] = pa.chunked_array([pa.array(likeliest, pa.string())])
    for number in range(classes if classes in _WATCHED_PROBABILITIES else 0):
        probability = np.where(lengths == 0, np.nan, np.inf)
        probability[usable] = table[:, number]
        columns[f"probability.{number}"] = pa.chunked_array([probability])
    return columns
