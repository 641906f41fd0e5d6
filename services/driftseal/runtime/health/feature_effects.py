"""The features that drift in each monitor's newest window."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from driftseal.contracts.names import WHOLE_WINDOW
from driftseal.findings.trends.reading import of_windows
from driftseal.findings.trends.trend import BROKE, DRIFTED, EFFECT, EFFECT_STEPS
from driftseal.infra.database.tables import verdicts
from driftseal.runtime.health.newest import of_newest_window


class DriftingFeature(NamedTuple):
    check: str
    feature: str
    effect: float


def drifting_features(
    connection: Connection, monitors: Collection[str]
) -> dict[str, list[DriftingFeature]]:
    """For each of these monitors that has any, the largest effect first. A break counts too."""
    newest = of_newest_window(connection, verdicts.alias(), "window_start", "finding_status")
    starts = {name: start for name, start, status in newest if status == "FINDING"}
    wanted = {name: start for name, start in starts.items() if name in monitors}
    found = {}
    for name, trend in of_windows(connection, wanted, WHOLE_WINDOW).items():
        states = trend.subject_states()
        subjects = list(trend.legend.subjects)
        features = [
            DriftingFeature(*subjects[at], int(states[EFFECT, at]) / EFFECT_STEPS)
            for at in np.flatnonzero(states[DRIFTED] + states[BROKE])
        ]
        found[name] = sorted(features, key=lambda feature: -feature.effect)
    return found
