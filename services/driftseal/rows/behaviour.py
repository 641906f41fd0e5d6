"""The features that hold an LLM's behaviour. They travel and are stored as any others are."""

from dataclasses import replace

from driftseal.rows.layout import NOTHING, Layout
from driftseal_client.llm.behaviour import CATEGORICAL, NUMERIC, PREFIX

LAYOUT = replace(NOTHING, numeric=NUMERIC, categorical=CATEGORICAL)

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
