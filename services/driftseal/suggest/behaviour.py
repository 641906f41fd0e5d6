"""What a table from `read_llm` is taken for, unless the user says otherwise."""

from collections.abc import Collection
from itertools import product

import pyarrow.compute as pc

from driftseal.contracts.columns import Columns
from driftseal.contracts.errors import BadInput
from driftseal.rows import behaviour
from driftseal.rows.frame import Frame
from driftseal.rows.topk import as_topk
from driftseal.rows.values import as_text, is_null, python_cells
from driftseal.suggest.kinds import whole_column
from driftseal.suggest.selection import Features, select_features
from driftseal_client.llm.behaviour import CATEGORICAL, MODEL, NUMERIC, OUTCOME, PREFIX

_LEAST_SHARE_WITH_LOGPROBS = 0.1
_LEAST_SHARE_OF_DISTINCT_IDS = 0.5
_WEIGHT_OF_LABELS = 0.1
# The field that holds a provider's answer, and a count that comes with it.
_RAW_RESPONSES = (
    ("choices", "usage.completion_tokens"),
    ("content", "usage.output_tokens"),
    ("output", "usage.output_tokens"),
    ("output.message.content", "usage.outputTokens"),
    ("candidates", "usageMetadata.promptTokenCount"),
)


def has_behaviour(frames: list[Frame]) -> bool:
    return frames[0].has(OUTCOME)


def llm_roles(frames: list[Frame], excluded: Collection[str]) -> dict[str, str | None]:
    """The column of each role, or None for one that is better left unfilled."""
    _refuse_raw_responses(frames[0], excluded)
    if not has_behaviour(frames) or PREFIX in excluded:
        return {}
    roles: dict[str, str | None] = {"logprobs": None}
    first = frames[0]
    rows = sum(frame.count for frame in frames)
    with_logprobs = sum(map(_count_with_logprobs, frames))
    if with_logprobs >= _LEAST_SHARE_WITH_LOGPROBS * rows:
        roles["logprobs"] = behaviour.LOGPROBS
    # Some servers give every response the same id.
    if _count_distinct(frames, behaviour.ID) > _LEAST_SHARE_OF_DISTINCT_IDS * rows:
        roles["id"] = behaviour.ID
    # The output check pools all rows, so on a shared route it would follow the mix of models.
    if first.has(behaviour.LABEL) and _count_distinct(frames, MODEL) <= 1:
        roles["output"] = behaviour.LABEL
    return {role: name for role, name in roles.items() if name not in excluded}


def llm_features(frames: list[Frame], taken: Collection[str], time: str | None) -> Features:
    """Its behaviour as it is, and its other columns as in any table."""
    features = select_features(frames, {*taken, PREFIX, behaviour.LOGPROBS}, time)
    if PREFIX not in taken:
        features.numeric += [name for name in NUMERIC if _is_kept(name, frames, taken)]
        features.categorical += [name for name in CATEGORICAL if _is_kept(name, frames, taken)]
    return features


def alpha_weights(checks: Collection[str], columns: Columns) -> dict[str, float]:
    """By check, where 1 is an equal share.

    An LLM's labels only repeat outcomes that the behaviour check tests more sharply, so that
    check takes most of their share.
    """
    weights = dict.fromkeys(checks, 1.0)
    repeats_outcomes = columns.output == behaviour.LABEL and not columns.score
    if "behaviour" in checks and "output" in checks and repeats_outcomes:
        weights |= {"output": _WEIGHT_OF_LABELS, "behaviour": 2 - _WEIGHT_OF_LABELS}
    return weights


def _refuse_raw_responses(frame: Frame, excluded: Collection[str]) -> None:
    """As an ordinary table, their text would become categories and the names of features."""
    for prefix, (answer, count) in product(("", "response."), _RAW_RESPONSES):
        name = prefix + answer
        is_excluded = name in excluded or name.partition(".")[0] in excluded
        if not is_excluded and _has_values(frame, prefix + count) and _has_values(frame, name):
            raise BadInput(
                f'"{name}" holds an LLM\'s answers: pass the responses through '
                "`driftseal extract` or `read_llm` first, or exclude that column"
            )


def _has_values(frame: Frame, name: str) -> bool:
    return frame.has(name) and not all(map(is_null, python_cells(frame.column(name))))


def _is_kept(name: str, frames: list[Frame], taken: Collection[str]) -> bool:
    return frames[0].has(name) and name not in taken


def _count_with_logprobs(frame: Frame) -> int:
    cells = frame.column(behaviour.LOGPROBS)
    if cells is None:
        return 0
    lengths = as_topk(cells).field("positions").value_lengths()
    return int(pc.greater(lengths, 0).true_count)


def _count_distinct(frames: list[Frame], name: str) -> int:
    if not frames[0].has(name):
        return 0
    return int(pc.count_distinct(as_text(whole_column(frames, name))).as_py())
