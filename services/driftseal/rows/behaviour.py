"""The features that hold an LLM's behaviour. They travel and are stored as any others are."""

from collections.abc import Mapping
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from driftseal.rows import layout
from driftseal.rows.layout import NOTHING, Layout
from driftseal_client.llm.behaviour import CATEGORICAL, NUMERIC, PREFIX, SAMPLING, TOOLS
from driftseal_client.llm.tools import joined_names

LAYOUT = replace(NOTHING, numeric=NUMERIC, categorical=CATEGORICAL)
# Stored columns that come from the response, so they cannot explain it. Even the prompt's tokens
# do: a call that fails has none.
OF_RESPONSES = frozenset(
    [layout.numeric(name) for name in NUMERIC]
    + [layout.categorical(name) for name in CATEGORICAL if name != SAMPLING]
)

# Further columns of the table that `read_llm` gives.
ID = f"{PREFIX}.id"
LABEL = f"{PREFIX}.label"
LOGPROBS = "logprobs"


def is_feature(name: str) -> bool:
    return name in NUMERIC or name in CATEGORICAL


def respelt_tools(responses: pa.Table, spellings: Mapping[str, str]) -> pa.Table:
    """With some of the tools' names or digests replaced."""
    if not spellings:
        return responses
    given = responses[TOOLS].cast(pa.string())
    distinct = given.drop_null().unique()
    respelt = [
        joined_names(spellings.get(name, name) for name in names.split(","))
        for names in distinct.to_pylist()
    ]
    tools = pc.take(pa.array(respelt, pa.string()), pc.index_in(given, distinct))
    return responses.set_column(responses.schema.get_field_index(TOOLS), TOOLS, tools)


def without_behaviour(features: Layout) -> Layout:
    return replace(
        features,
        numeric=tuple(name for name in features.numeric if not is_feature(name)),
        categorical=tuple(name for name in features.categorical if not is_feature(name)),
    )
