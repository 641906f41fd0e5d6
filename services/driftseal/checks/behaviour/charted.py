"""What the chart of each behaviour feature counts, for rows that no check has measured."""

import pyarrow as pa

from driftseal.checks.behaviour.policy import BehaviourPolicy
from driftseal.checks.behaviour.profile import Portion, Profile
from driftseal.checks.behaviour.result import (
    STRAY_SETTINGS,
    feature_name,
    label_of_strays,
    series_of,
)
from driftseal.checks.behaviour.traffic import FAILURES, Traffic
from driftseal.checks.histogram import Numbers


class ChartedBehaviour:
    """Some rows, sorted among the bindings as those of a window are."""

    def __init__(self, rows: pa.Table, policy: BehaviourPolicy, reference: Traffic) -> None:
        self._policy = policy
        self._traffic = Traffic(rows, policy, reference)
        self._profiles: dict[str | None, Profile] = dict(
            zip(policy.labels, self._traffic.profiles, strict=True)
        )
        for model in self._traffic.rows_of_model:
            strays = self._traffic.profile_of(self._traffic.stray_rows(model))
            self._profiles[label_of_strays(model)] = strays

    def of(self, feature: str) -> Portion | Numbers | None:
        """None for a feature of a binding that this policy does not have."""
        series = series_of(feature)
        if series in FAILURES:
            return self._traffic.failures[series]
        if series == STRAY_SETTINGS:
            return Portion(self._traffic.strays.total(), self._traffic.served)
        for label, profile in self._profiles.items():
            if feature != feature_name(series, label):
                continue
            if series in self._policy.quantities:
                return profile.quantity(series)
            return profile.portion(series)
        return None
