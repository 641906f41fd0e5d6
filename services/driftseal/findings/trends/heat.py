"""Every feature's states, cell by cell."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from driftseal.findings.trends.legend import CheckedFeature
from driftseal.findings.trends.packing import Integers
from driftseal.findings.trends.trend import DRIFTED, EFFECT, EFFECT_STEPS, Trend
from driftseal.report.axis import Axis
from driftseal.report.heat_map import HeatRow


@dataclass(frozen=True)
class FeatureHeat:
    """One subject over the whole axis."""

    subject: CheckedFeature
    cells: HeatRow
    largest_effect: float
    drifted: int  # windows
    broke: int
    judged: int
    unjudged: int

    @property
    def rank(self) -> tuple[bool, bool, int, float]:
        """Sorts the worst first."""
        return not self.broke, not self.drifted, -self.drifted - self.broke, -self.largest_effect


def heat_of(trends: Sequence[Trend], axis: Axis) -> list[FeatureHeat]:
    """The worst first. The trends lie on the axis."""
    legends = dict.fromkeys(trend.legend for trend in reversed(trends))
    subjects = list(dict.fromkeys(subject for each in legends for subject in each.subjects))
    places = {subject: at for at, subject in enumerate(subjects)}
    columns = {each: np.array([places[own] for own in each.subjects], np.intp) for each in legends}

    # After the effect come three states, and then the windows that have the subject at all.
    totals = np.zeros((5, len(subjects)), np.int64)
    by_cell = np.zeros((axis.cells, *totals.shape), np.int64)
    for trend in trends:
        states = np.zeros_like(totals)
        states[-2:] = trend.gaps  # a gap may be why a window says nothing of a subject
        states[:-1, columns[trend.legend]] = trend.subject_states()
        states[-1, columns[trend.legend]] = trend.windows
        _add(by_cell[axis.cells_of(trend.since, trend.until)], states)
        _add(totals, states)

    found = []
    for subject, at in places.items():
        effects, *windows = by_cell[:, :, at].T
        effect, drifted, broke, unjudged, seen = totals[:, at].tolist()
        row = HeatRow(effects / EFFECT_STEPS, *windows)
        counts = drifted, broke, seen - unjudged, unjudged
        found.append(FeatureHeat(subject, row, effect / EFFECT_STEPS, *counts))
    return sorted(found, key=lambda heat: heat.rank)


def _add(target: Integers, states: Integers) -> None:
    np.maximum(target[..., EFFECT, :], states[EFFECT], out=target[..., EFFECT, :])
    target[..., DRIFTED:, :] += states[DRIFTED:]
