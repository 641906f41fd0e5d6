"""The check that has nothing to compare with yet."""

from typing import Any

import pyarrow as pa

from driftseal.checks.check import Arrays, Check, CheckSettings
from driftseal.checks.draft import Draft
from driftseal.checks.learning.policy import LearningPolicy
from driftseal.checks.learning.result import LearningResult, StillLearning
from driftseal.checks.learning.subjects import not_collected
from driftseal.checks.window import Window
from driftseal.contracts.errors import BadInput
from driftseal.rows.layout import NOTHING


class LearningCheck(Check[LearningPolicy]):
    method = "learning/1"

    @staticmethod
    def suggest(draft: Draft) -> dict[str, Any]:
        raise BadInput("a reference leaves nothing to learn: set `learn` in a monitor's file")

    def __init__(
        self, settings: CheckSettings[LearningPolicy], reference: pa.Table, prepared: Arrays
    ) -> None:
        self._reason = StillLearning(subjects=not_collected(settings.section.layout(), NOTHING))

    def measure(self, window: Window) -> LearningResult:
        return LearningResult().concluded(reasons=[self._reason])
