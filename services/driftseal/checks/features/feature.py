"""What numeric and categorical features share. A feature gives signals, and its set judges them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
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
from driftseal.rows.column import Column
from driftseal.rows.vocabulary import ValueCounts

DISTRIBUTION = "distribution"  # the main test. Every other is a further test.
RELATION = "relation"  # the further test that a feature's set runs for it
SLICE = "slice"  # and another, where the policy asks for it

FEWEST_KNOWN = 4  # a reference with fewer values makes nothing certain
_WELL_KNOWN = 10  # a smaller reference may lack, by chance, what half of all rows have
_FEWEST_CERTAIN = 3  # live rows

Ranks = NDArray[np.float32]


@dataclass(frozen=True)
class Rules:
    """A policy's thresholds for one feature. What is None is switched off."""

    alpha: float | None
    minimum_distance: float
    further: FurtherTests | None
    features: int  # how many share the further tests' alpha
    calibrated: bool
    maximum_gap_change: float | None = None
    maximum_other_rate: float | None = None
    minimum_observed: int | None = None
    tolerance: float | None = None


class Signal(NamedTuple):
    """What one test saw of one feature in one window."""

    effect: float  # from 0 to 1
    reaches_floor: bool  # whether the effect is large enough to be a finding
    p_value: float  # if rows are independent
    measures: tuple[float, ...]  # to compare with ordinary windows: greater is stranger
    explain: Callable[[], Statement] | None = None  # called only for a finding


@dataclass(slots=True)
class FeatureStats:
    """One feature in one window."""

    figures: FeatureFigures
    signals: dict[str, Signal]  # by test
    effect: float
    compared_values: int = 0  # usable values in the reference or the window, whichever has fewer
    chart: Chart | None = None
    counts: NDArray[np.int64] | None = None  # of each listed category
    level: float = 0.0  # how far the mean has moved, in standard deviations


class Feature(ABC):
    """One column of the reference, ready to be compared with a window's."""

    value_tests: Mapping[str, Callable[..., Signal | None]]
    """The further tests of its usable values, by name. `read` runs these, and `alpha` counts them.

    A test returns None where the policy switches it off, or where its effect is under its floor.
    While calibrating it reports small effects too.
    """

    def __init__(self, rules: Rules, reference_rows: int, counts: Numbers | ValueCounts) -> None:
        self.rules = rules
        self.reference_rows = reference_rows
        self._reference_gaps = self._count_gaps(counts)

    def alpha(self, test: str) -> float | None:
        """None where a large effect is enough. Raises `KeyError` for a test that is not counted."""
        if test == DISTRIBUTION:
            return self.rules.alpha
        return self._further_alphas[test] if self.rules.further else None

    @cached_property
    def _further_alphas(self) -> dict[str, float]:
        assert self.rules.further
        tests = [*self._reference_gaps, *self.value_tests, RELATION]
        if self.rules.further.minimum_slice_distance:
            tests.append(SLICE)
        return dict.fromkeys(tests, self.rules.further.alpha / self.rules.features / len(tests))

    @abstractmethod
    def read(self, column: Column, ranks: Ranks | None, calibrating: bool) -> FeatureStats:
        """Runs its tests on a window's column. Fills `ranks`, if given, with each row's rank."""

    @abstractmethod
    def rank_reference(self, reference: pa.ChunkedArray, ranks: Ranks) -> None:
        """Fills `ranks` for the column that this feature was made from."""

    @abstractmethod
    def copy_choices(self, whole: "Feature") -> None:
        """On a fold of the reference, watch what `whole` does, so that their measures compare."""

    def _run_value_tests(self, stats: FeatureStats, *arguments: object) -> None:
        for name, test in self.value_tests.items():
            signal = test(*arguments)
            if signal is not None:
                stats.signals[name] = signal

    def _count_gaps(self, counts: Numbers | ValueCounts) -> dict[ValueKind, int]:
        """Each kind of gap has a test of its own."""
        gaps: dict[ValueKind, int] = {"missing": counts.missing, "invalid": counts.invalid}
        if not self.rules.further:  # the standard takes text among numbers for missing
            gaps["missing_or_invalid"] = counts.missing + counts.invalid
        return gaps

    def _read_gaps(self, live: Numbers | ValueCounts, rows: int, calibrating: bool) -> FeatureStats:
        """The figures and signals of missing and invalid values."""
        reference = self._reference_gaps
        missing = abs(live.missing / rows - reference["missing"] / self.reference_rows)
        invalid = abs(live.invalid / rows - reference["invalid"] / self.reference_rows)
        figures: FeatureFigures = {
            "missing_rate_delta": round(missing, 6) if missing else 0.0,  # rounding is slow
            "invalid_rate_delta": round(invalid, 6) if invalid else 0.0,
            "live_missing": live.missing,
            "live_invalid": live.invalid,
        }
        stats = FeatureStats(figures, {}, max(missing, invalid))
        limit = self.rules.maximum_gap_change
        if limit is None or not (calibrating or stats.effect):
            return stats

        for kind, after in self._count_gaps(live).items():
            before = reference[kind]
            share_before = before / self.reference_rows
            share_after = after / rows
            effect = abs(share_after - share_before)
            if effect <= limit and not calibrating:
                continue
            p_value = 0.0
            if not self.is_certain(before, after, rows):
                p_value = change_p_value(before, self.reference_rows, after, rows)
            measures = both_ways(share_change(share_before, share_after))
            explain = partial(share_changed, kind, share_before, share_after)
            test = kind.replace("_", " ")
            stats.signals[test] = Signal(effect, effect > limit, p_value, measures, explain)
        return stats

    def is_certain(self, reference: int, live: int, rows: int) -> bool:
        """Whether a fault needs no test of chance: the reference never has it, and many rows do.

        `reference` and `live` count the rows that have it, and `rows` is the window's size.
        """
        further = self.rules.further
        if further is None or reference or self.reference_rows < FEWEST_KNOWN:
            return False
        share = further.certain_share if self.reference_rows >= _WELL_KNOWN else 1
        return live >= max(_FEWEST_CERTAIN, share * rows)


def share_change(before: float, after: float) -> float:
    """On the arcsine scale, where rare and common shares vary alike."""
    return math.asin(math.sqrt(after)) - math.asin(math.sqrt(before))


def both_ways(*measures: float) -> tuple[float, ...]:
    """The measures and their negatives, so that a fall is calibrated as well as a rise."""
    return (*measures, *map(neg, measures))
