"""Counts stored rows in the bins of a monitor's trends, as the checks count a window's."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftseal.checks.behaviour.charted import ChartedBehaviour
from driftseal.checks.behaviour.profile import Portion
from driftseal.checks.behaviour.result import THE_REST, series_of
from driftseal.checks.behaviour.traffic import Traffic
from driftseal.checks.histogram import Numbers
from driftseal.contracts.names import BEHAVIOUR, REST
from driftseal.findings.trends.bins import Bins
from driftseal.findings.trends.legend import CheckedFeature
from driftseal.policy import CHECKS, Policy
from driftseal.rows.coded import CodedRows


class BinCounter:
    def __init__(
        self, policy: Policy, baseline: pa.Table, bins: dict[CheckedFeature, Bins]
    ) -> None:
        self._bins = bins
        self._behaviour = policy.behaviour
        self._usual_traffic = Traffic(baseline, policy.behaviour) if policy.behaviour else None

    def counts(self, table: pa.Table) -> dict[CheckedFeature, list[int]]:
        """All are 0 for a feature that has no column of its own, such as a model's confidence."""
        rows = CodedRows(table)
        charted = None
        if self._behaviour and self._usual_traffic:
            charted = ChartedBehaviour(table, self._behaviour, self._usual_traffic)

        counts = {}
        for subject, bins in self._bins.items():
            if not rows.count:
                own = None
            elif subject.check != BEHAVIOUR:
                own = _of_column(rows, subject, bins)
            else:
                own = _of_behaviour(charted, subject.feature, bins) if charted else None
            counts[subject] = own or [0] * len(bins.baseline)
        return counts


def _of_column(rows: CodedRows, subject: CheckedFeature, bins: Bins) -> list[int] | None:
    wanted = pa.float64() if bins.edges else pa.string()
    schema = rows.table.schema
    names = CHECKS[subject.check].result().columns_of(subject.feature)
    own = [name for name in names if name in schema.names and schema.field(name).type == wanted]
    if not own:
        return None
    if bins.edges:
        return _of_numbers(rows.numbers(own[0]), bins)
    texts = rows.texts(own[0])
    return _of_categories(zip(texts.names, texts.counts.tolist(), strict=True), bins)


def _of_behaviour(charted: ChartedBehaviour, feature: str, bins: Bins) -> list[int] | None:
    found = charted.of(feature)
    if isinstance(found, Numbers) and bins.edges:
        return _of_numbers(found.observed, bins)
    if isinstance(found, Portion) and bins.categories:
        sides = [(series_of(feature), found.having), (THE_REST, found.total - found.having)]
        return _of_categories(sides, bins)
    return None


def _of_numbers(values: NDArray[np.float64], bins: Bins) -> list[int]:
    usable = values[np.isfinite(values)]
    places = np.searchsorted(bins.cuts, usable, side="right")
    counts = np.bincount(places, minlength=len(bins.cuts) + 1)
    return [*counts.tolist(), len(values) - len(usable)]


def _of_categories(found: Iterable[tuple[str, int]], bins: Bins) -> list[int]:
    counts = dict.fromkeys(bins.categories, 0)
    for name, count in found:
        counts[name if name in counts else REST] += count
    return list(counts.values())
