"""What numeric and categorical features share. A feature gives signals; its set decides which are findings."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import neg
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftseal.checks.features.policy import FurtherTests
from driftseal.checks.features.result import ValueKind, share_changed
from driftseal.checks.histogram import Numbers
from driftseal.checks.result import Chart, FeatureFigures
from driftseal.checks.statement import Statement
from driftseal.detectors.shares import change_p_value
from driftseal.rows.vocabulary import ValueCounts

DISTRIBUTION = "distribution"
_FEWEST_CERTAIN = 3
FEWEST_KNOWN = 4  # reference values: fewer make nothing certain
_WELL_KNOWN = 10  # fewer may lack by chance what half of all rows have


@dataclass(frozen=True)
class Rules:
    """A policy's thresholds for one feature. What is None is switched off."""

    alpha: float | None
    minimum_distance: float
    further: FurtherTests | None
    features: int  # that share the further tests' alpha
    calibrated: bool
    maximum_gap_change: float | None = None
    maximum_other_rate: float | None = None
    minimum_observed: int | None = None
    tolerance: float | None = None


class Signal(NamedTuple):
    """One test's reading of one window."""

    test: str
    effect: float  # from 0 to 1
    large: bool  # whether the effect reaches its floor
    p_value: float  # the p-value, if rows are independent
    alpha: float | None  # None where a large effect is enough
    measures: tuple[float, ...]  # to compare with ordinary windows: greater is stranger
    explain: Callable[[], Statement] | None = None  # asked for only of a finding


@dataclass(slots=True)
class FeatureStats:
    figures: FeatureFigures
    signals: list[Signal]
    effect: float
    chart: Chart | None = None
    counts: NDArray[np.int64] | None = None  # of each listed category
    level: float = 0.0  # how far the mean has moved, in standard deviations


class Feature(ABC):
    further_tests: tuple[str, ...]
    """Those that share its part of the further tests' alpha."""

    def __init__(self, rules: Rules, reference_rows: int) -> None:
        self.rules, self.reference_rows = rules, reference_rows

    @property
    def further_alpha(self) -> float | None:
        further = self.rules.further
        return further.alpha / self.rules.features / len(self.further_tests) if further else None

    @abstractmethod
    def read(
        self, column: pa.ChunkedArray, ranks: NDArray[np.float32] | None, calibrating: bool
    ) -> FeatureStats:
        """Fills `ranks`, if given, with each row's coarse rank. Small signals are given only when calibrating."""

    @abstractmethod
    def rank_reference(self, reference: pa.ChunkedArray, ranks: NDArray[np.float32]) -> None:
        """The ranks alone, of the column that this feature was made from."""

    def follow_as(self, whole: "Feature") -> None:  # noqa: B027
        """On a part of the reference, make the choices made on all of it, so that measures mean the same."""

    def _gaps(
        self, reference: Numbers | ValueCounts, live: Numbers | ValueCounts, rows: int, every: bool
    ) -> FeatureStats:
        """Missing and invalid values."""
        n, limit = self.reference_rows, self.rules.maximum_gap_change
        missing, invalid = (
            abs(live.missing / rows - reference.missing / n),
            abs(live.invalid / rows - reference.invalid / n),
        )
        figures: FeatureFigures = {
            "missing_rate_delta": missing and round(missing, 6),
            "invalid_rate_delta": invalid and round(invalid, 6),
            "live_missing": live.missing,
            "live_invalid": live.invalid,
        }
        stats = FeatureStats(figures, [], max(missing, invalid))
        if limit is None or not (every or stats.effect):
            return stats
        counts: dict[ValueKind, tuple[int, int]] = {
            "missing": (reference.missing, live.missing),
            "invalid": (reference.invalid, live.invalid),
        }
        if not self.rules.further:  # the standard takes text among numbers for missing
            counts["missing_or_invalid"] = (
                reference.missing + reference.invalid,
                live.missing + live.invalid,
            )
        for kind, (before, after) in counts.items():
            effect = abs(after / rows - before / n)
            if every or effect > limit:
                p_value = (
                    0.0
                    if self._is_certain(before, after, rows)
                    else change_p_value(before, n, after, rows)
                )
                measures = both_ways(share_change(before / n, after / rows))
                explain = partial(share_changed, kind, before / n, after / rows)
                stats.signals.append(
                    Signal(
                        kind.replace("_", " "),
                        effect,
                        effect > limit,
                        p_value,
                        self.further_alpha,
                        measures,
                        explain,
                    )
                )
        return stats

    def _is_certain(self, reference: int, live: int, rows: int) -> bool:
        further = self.rules.further
        if further is None or reference or self.reference_rows < FEWEST_KNOWN:
            return False
        share = further.certain_share if self.reference_rows >= _WELL_KNOWN else 1
        return live >= max(_FEWEST_CERTAIN, share * rows)


def share_change(before: float, after: float) -> float:
    """On the arcsine scale, where rare and common shares vary alike."""
    return math.asin(math.sqrt(after)) - math.asin(math.sqrt(before))


def both_ways(*measures: float) -> tuple[float, ...]:
    return (*measures, *map(neg, measures))
