"""Single responses, as the SDK and the gateway get them, brought to a window's rows."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import chain, repeat
from operator import contains, is_not, itemgetter
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftseal.contracts.columns import Columns
from driftseal.rows import layout
from driftseal.rows.frame import Frame
from driftseal.rows.layout import Layout
from driftseal.rows.normalise import feature_columns, field_columns
from driftseal.rows.vectors import response_embeddings
from driftseal_client.rows.responses import FIELDS


def responses_to_rows(
    times: Sequence[int] | NDArray[np.int64],
    features: Mapping[str, Any],
    fields: Mapping[str, Any],
    keep: Layout,
) -> pa.Table:
    """`features` has the declared ones' columns, and `fields` a column for any of `FIELDS`."""
    given = {name: fields[name] for name in FIELDS if _has_values(fields.get(name, ()))}
    columns = {layout.EVENT_TIME: pa.array(times, layout.TIMESTAMP)}
    # Two frames, because a feature may well be named "score" or "id".
    columns |= feature_columns(Frame.of(features), keep)
    columns |= field_columns(Frame.of(given), keep, _named_as_themselves())
    columns |= response_embeddings(fields.get("embeddings", ()), keep.embeddings)
    return pa.table(columns)


def by_key(dicts: Sequence[dict[str, Any]], keys: Sequence[str]) -> dict[str, list[Any]]:
    """A column for each key that some dict has, with None where one lacks it."""
    columns = whole_columns(dicts, [key for key in keys if key in dicts[0]]) or {}
    present = [key for key in keys if key in columns or any(map(contains, dicts, repeat(key)))]
    return {key: columns.get(key) or list(map(dict.get, dicts, repeat(key))) for key in present}


def whole_columns(
    dicts: Sequence[dict[str, Any]], keys: Sequence[str]
) -> dict[str, list[Any]] | None:
    """A column for each key, or None unless every dict has them all."""
    try:
        if len(keys) < 2:
            return {key: list(map(itemgetter(key), dicts)) for key in keys}
        # Visiting a dict costs more than a look-up, so its values are taken in one visit.
        cells = list(chain.from_iterable(map(itemgetter(*keys), dicts)))
    except KeyError:
        return None
    return {key: cells[at :: len(keys)] for at, key in enumerate(keys)}


def _has_values(cells: Sequence[Any]) -> bool:
    return any(map(is_not, cells, repeat(None)))


@cache
def _named_as_themselves() -> Columns:
    return Columns(**{name: name for name in FIELDS if name in Columns.model_fields})
