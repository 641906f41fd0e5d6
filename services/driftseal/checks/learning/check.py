"""The check that has nothing to compare with yet."""

from dataclasses import replace
from typing import Any

import pyarrow as pa

from driftseal.checks.check import Arrays, Check, CheckSettings
from driftseal.checks.draft import Draft
from driftseal.checks.learning.policy import LearningPolicy
from driftseal.checks.learning.result import LearningResult, StillLearning
from driftseal.checks.learning.subjects import not_collected
from driftseal.checks.window import Window
from driftseal.contracts.errors import BadInput
from driftseal.rows import layout
from driftseal.rows.behaviour import without_behaviour
from driftseal.rows.layout import NOTHING, Layout
from driftseal_client.llm.behaviour import OUTCOME


class LearningCheck(Check[LearningPolicy]):
    method = "learning/1"

    @staticmethod
    def suggest(draft: Draft) -> dict[str, Any]:
        raise BadInput("a reference leaves nothing to learn: set `learn` in a monitor's file")

    def __init__(
        self, settings: CheckSettings[LearningPolicy], reference: pa.Table, prepared: Arrays
    ) -> None:
        collected = settings.section.layout()
        self._reason = StillLearning(subjects=not_collected(collected, NOTHING))
        # Outputs are stored unasked, and of an LLM's behaviour only the outcome is always given.
        outcome = tuple(name for name in collected.categorical if name == OUTCOME)
        listed = without_behaviour(collected).joined(replace(NOTHING, categorical=outcome))
        self._listed = replace(listed, output=False)

    def measure(self, window: Window) -> LearningResult:
        absent = not_collected(self._listed, _arrived(self._listed, window.rows.schema.names))
        previous = window.previous
        if isinstance(previous, LearningResult):
            absent = [subject for subject in absent if not previous.has_had(subject)]
        return LearningResult(never_arrived=absent).concluded(reasons=[self._reason])


def _arrived(listed: Layout, columns: list[str]) -> Layout:
    present = set(columns)
    return Layout(
        numeric=tuple(name for name in listed.numeric if layout.numeric(name) in present),
        categorical=tuple(
            name for name in listed.categorical if layout.categorical(name) in present
        ),
        topk=layout.TOPK in present,
        embedding=layout.VECTOR in present,
        embeddings=tuple(layout.embedding_names(columns)),
    )
