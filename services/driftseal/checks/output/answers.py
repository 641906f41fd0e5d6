"""A model's answers, as the columns that the output check compares."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from driftseal.checks.output.label_sets import LabelSets
from driftseal.checks.output.policy import OutputPolicy
from driftseal.contracts.errors import BadInput
from driftseal.contracts.names import INVALID, OTHER, UNREADABLE_LABEL
from driftseal.rows import layout
from driftseal.rows.parts import HAS
from driftseal.rows.vocabulary import Vocabulary

LABEL = "label"
SCORE = "score"
CONFIDENCE = "confidence"
LIKELIEST_CLASS = "likeliest_class"
HAS_UNLISTED_LABEL = f"{LABEL}.{HAS}{OTHER}"

_WATCHED_PROBABILITIES = range(3, 21)  # two classes say no more than confidence and likeliest class
_INVALID = pa.scalar(INVALID)
_GREATEST_PROBABILITY = 1.001  # with room for rounding


def label_names(section: OutputPolicy) -> list[str]:
    """The features that watch the labels: one, or for lists of labels one for each."""
    if section.label_sets:
        return [f"{LABEL}.{HAS}{label}" for label in section.labels or ()]
    return [LABEL] if section.labels else []


def number_names(section: OutputPolicy) -> list[str]:
    """The features that the section `numbers` watches."""
    if not section.numbers:
        return []
    classes = section.numbers.classes or 0
    names: list[str] = list(section.numbers.watch)
    if classes:
        names.append(LIKELIEST_CLASS)
    if classes in _WATCHED_PROBABILITIES:
        names += [f"probability.{number}" for number in range(classes)]
    return names


def watched_names(section: OutputPolicy) -> list[str]:
    return [*label_names(section), *number_names(section)]


def label_vocabulary(section: OutputPolicy) -> Vocabulary:
    return Vocabulary(section.labels or (), bool(section.ignore_spelling))


def answer_columns(section: OutputPolicy, rows: pa.Table) -> dict[str, pa.ChunkedArray]:
    """The watched columns that the rows have."""
    present = rows.schema.names
    columns: dict[str, pa.ChunkedArray] = {}
    if layout.LABEL in present and section.label_sets:
        sets = LabelSets(rows[layout.LABEL], label_vocabulary(section))
        columns |= dict(zip(label_names(section), sets.memberships(), strict=True))
    elif layout.LABEL in present:
        columns[LABEL] = _with_invalid_as_unlisted(rows[layout.LABEL])
    if layout.SCORE in present:
        columns[SCORE] = rows[layout.SCORE]
    if layout.PROBABILITIES in present and section.numbers:
        columns |= _of_probabilities(rows[layout.PROBABILITIES], section.numbers.classes or 0)
    return {name: columns[name] for name in watched_names(section) if name in columns}


def require_usable_probabilities(reference: pa.Table) -> None:
    """Raises `BadInput` if the reference has a column of probabilities, but no usable row in it."""
    if layout.PROBABILITIES not in reference.schema.names or not reference.num_rows:
        return
    columns = _of_probabilities(reference[layout.PROBABILITIES], classes=0)
    confidence = columns[CONFIDENCE].to_numpy()
    if np.isnan(confidence).all():
        raise BadInput("the reference's probabilities column has no values")
    if not np.isfinite(confidence).any():
        raise BadInput(
            "no row of the reference's probabilities column holds only numbers from 0 to 1: "
            "give class probabilities, or name a column of other numbers as the score"
        )


def _with_invalid_as_unlisted(labels: pa.ChunkedArray) -> pa.ChunkedArray:
    """An invalid label is still an answer, so it is counted as one that no vocabulary lists."""
    is_invalid = pc.equal(labels, _INVALID)
    if not any(chunk.true_count for chunk in is_invalid.chunks):
        return labels
    return pc.if_else(is_invalid, UNREADABLE_LABEL, labels)


def _of_probabilities(lists: pa.ChunkedArray, classes: int) -> dict[str, pa.ChunkedArray]:
    """A row is missing (NaN) without probabilities, and invalid (inf) with one outside 0 to 1."""
    values = pc.list_flatten(lists).to_numpy()
    is_probability = (values >= 0) & (values <= _GREATEST_PROBABILITY)
    values = np.where(is_probability, values, np.inf)
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    starts = lengths.cumsum() - lengths
    is_missing = lengths == 0
    greatest = np.full(len(lengths), np.nan)
    greatest[~is_missing] = np.maximum.reduceat(values, starts[~is_missing])
    columns = {CONFIDENCE: pa.chunked_array([greatest])}
    if not classes:
        return columns

    is_usable = np.isfinite(greatest) & (lengths == classes)
    table: NDArray[np.float64] = values[starts[is_usable, None] + np.arange(classes)]
    likeliest = np.full(len(lengths), INVALID, object)
    likeliest[is_missing] = None
    likeliest[is_usable] = table.argmax(axis=1).astype(str)
    columns[LIKELIEST_CLASS] = pa.chunked_array([pa.array(likeliest, pa.string())])
    if classes in _WATCHED_PROBABILITIES:
        for number in range(classes):
            probability = np.where(is_missing, np.nan, np.inf)
            probability[is_usable] = table[:, number]
            columns[f"probability.{number}"] = pa.chunked_array([probability])
    return columns
