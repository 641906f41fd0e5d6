"""Single responses as the serving thread leaves them, and their conversion to rows on the sender's thread."""

from dataclasses import replace
from itertools import repeat
from operator import contains, is_not
from typing import Any, NamedTuple

import pyarrow as pa

from driftseal.contracts.policy.columns import Columns
from driftseal.rows import layout
from driftseal.rows.frame import Frame
from driftseal.rows.layout import Layout
from driftseal.rows.normalise import normalise_columns
from driftseal.rows.values import as_text


class Response(NamedTuple):
    """The order of the plain tuples in the queue. The middle fields are named as in `Columns`."""

    time: int
    features: dict[str, Any]
    output: Any
    score: Any
    probabilities: Any
    logprobs: Any
    embedding: Any
    id: Any
    trace_id: Any
    model_revision: Any


_NAMED_AS_THEMSELVES = Columns(**{name: name for name in Response._fields[2:-1]})
_NO_COLUMNS = Columns()


def to_rows(responses: list[tuple[Any, ...]], keep: Layout) -> pa.Table:
    times, features, *others = zip(*responses, strict=True)
    given = {
        name: values
        for name, values in zip(Response._fields[2:], others, strict=True)
        if any(map(is_not, values, repeat(None)))
    }
    declared = {}
    for name in (*keep.numeric, *keep.categorical):
        if any(map(contains, features, repeat(name))):
            declared[name] = list(map(dict.get, features, repeat(name)))

    columns = {layout.EVENT_TIME: pa.array(times, layout.TIMESTAMP)}
    if "model_revision" in given:
        columns[layout.MODEL_REVISION] = as_text(given["model_revision"])
    # Two passes, because a feature may well be named "score" or "id".
    columns |= normalise_columns(Frame.of(declared), keep, _NO_COLUMNS)
    columns |= normalise_columns(Frame.of(given), replace(keep, numeric=(), categorical=()), _NAMED_AS_THEMSELVES)
    return pa.table(columns)
