"""The features that hold an LLM's behaviour. They travel and are stored as any others are."""

from dataclasses import replace

from driftseal.rows import layout
from driftseal.rows.layout import NOTHING, Layout
from driftseal_client.llm.behaviour import CATEGORICAL, NUMERIC, PREFIX, SAMPLING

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


def without_behaviour(features: Layout) -> Layout:
    return replace(
        features,
        numeric=tuple(name for name in features.numeric if not is_feature(name)),
        categorical=tuple(name for name in features.categorical if not is_feature(name)),
    )
