"""The policy's tests of a window's embeddings, on one segment."""

from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftseal.checks.calibration.history import window_numbers
from driftseal.checks.check import Arrays, Check, CheckSettings, FeatureColumns
from driftseal.checks.embedding import suggestion
from driftseal.checks.embedding.classes import Classes
from driftseal.checks.embedding.components import ComponentTests
from driftseal.checks.embedding.joint import on_directions
from driftseal.checks.embedding.landmarks import Landmarks
from driftseal.checks.embedding.outputs import OutputTests
from driftseal.checks.embedding.policy import EmbeddingPolicy, EmbeddingTest
from driftseal.checks.embedding.result import ClassComparison, EmbeddingResult, feature_of
from driftseal.checks.embedding.sample import Measurement, Measurements, VectorSample
from driftseal.checks.embedding.traffic.description import NewTraffic
from driftseal.checks.embedding.traffic.figures import FEATURE
from driftseal.checks.result import Chart
from driftseal.checks.statement import Statement
from driftseal.checks.vectors.effect_floors import (
    calibration_windows,
    effect_floors,
    prepare_floors,
)
from driftseal.checks.vectors.result import TestFigures
from driftseal.checks.vectors.usable import Vectors
from driftseal.checks.window import Window
from driftseal.detectors.common_vectors import common_vectors_test
from driftseal.detectors.outcome import Outcome
from driftseal.detectors.repeats import CountedRows, Repeats
from driftseal.detectors.samples import Mask

# In calibration, p-values only have to show that windows differ.
_ROUGH_PERMUTATIONS = 99
_ROUGH_ALPHA = 0.05


class EmbeddingCheck(Check[EmbeddingPolicy]):
    method = "embedding/2"
    suggest = staticmethod(suggestion.suggest)

    @classmethod
    def prepare(cls, settings: CheckSettings[EmbeddingPolicy], reference: pa.Table) -> Arrays:
        policy = settings.section
        vectors = Vectors.of(reference, policy)
        if vectors.tally.usable < policy.minimum_reference_rows:
            return {}
        sample = VectorSample.of(reference, vectors)
        numbers = window_numbers(reference)[vectors.positions]
        windows = calibration_windows(numbers, policy)
        trials = [_against_the_rest(policy, sample, numbers, window) for window in windows]
        repeats = Repeats(sample.vectors, numbers, policy.minimum_reference_rows)
        pca = ComponentTests.prepare(policy, sample, repeats.distinct)
        return pca | prepare_floors(policy.alphas, trials)

    def __init__(
        self, settings: CheckSettings[EmbeddingPolicy], reference: pa.Table, prepared: Arrays
    ) -> None:
        policy = settings.section
        vectors = Vectors.of(reference, policy)
        self._policy = policy
        self._reference_counts = vectors.tally.counts
        self._unready = vectors.tally.too_few(policy, "reference", policy.minimum_reference_rows)
        if self._unready:
            return
        sample = VectorSample.of(reference, vectors)
        numbers = window_numbers(reference)[vectors.positions]
        self._repeats = Repeats(sample.vectors, numbers, policy.minimum_reference_rows)
        self._usual_tests = _Tests(policy, sample, self._repeats.distinct, prepared)
        self._reference = sample
        self._prepared = prepared
        self._floors = effect_floors(policy.alphas, policy.minimum_effects, prepared)

    def measure(self, window: Window) -> EmbeddingResult:
        policy = self._policy
        vectors = Vectors.in_window(window, policy)
        result = EmbeddingResult(
            vectors=vectors.tally.counts, reference_vectors=self._reference_counts
        )
        too_few = self._unready or vectors.tally.too_few(policy, "window", policy.minimum_live_rows)
        if too_few:
            return result.concluded(reasons=too_few)
        if not vectors:  # the sample has none of the window's few usable ones
            return result.concluded(reasons=vectors.tally.gaps(policy, 0))

        counted = self._repeats.counted(vectors.matrix)
        live = VectorSample.of(window.rows, vectors[counted.live])
        gaps = vectors.tally.gaps(policy, len(live))
        if len(live) < 2:
            return result.concluded(reasons=gaps)
        tests = self._tests_against(counted.reference)
        measurements = tests.measure(live, counted)
        done = _done(measurements)
        figures = {name: self._figures(name, measurement) for name, measurement in done.items()}
        result = _with_features(result.but(retries=len(vectors) - len(live)), figures, done)
        drifted = [name for name, test in figures.items() if test.drift]
        of_vectors = [done[name] for name in drifted if feature_of(name) == FEATURE]
        if of_vectors:
            result = _with_new_traffic(result, tests.new_traffic(live, of_vectors), window)
        if drifted and policy.class_alpha:
            classes = tests.compare_classes(live, policy.class_alpha)
            if classes:
                result = result.but(classes=classes)
        not_run = [why for why in measurements.values() if isinstance(why, Statement)]
        return result.concluded(map(feature_of, drifted), [*gaps, *not_run])

    def followed_columns(self, rows: pa.Table) -> FeatureColumns:
        return self.columns_named(FEATURE, rows)

    def columns_named(self, name: str, rows: pa.Table) -> FeatureColumns:
        """As `followed_columns`, for the embedding of this name."""
        if self._unready:
            return {}
        columns = self._landmarks.columns(Vectors.of(rows, self._policy), rows.num_rows)
        return {f"{name}: {figure}": column for figure, column in columns.items()}

    @cached_property
    def _landmarks(self) -> Landmarks:
        return Landmarks(self._reference.vectors.only(self._repeats.distinct))

    def _tests_against(self, counted: Mask) -> "_Tests":
        """They are built anew where the window shows that some repeated vectors are common."""
        if np.array_equal(counted, self._repeats.distinct):
            return self._usual_tests
        return _Tests(self._policy, self._reference, counted, self._prepared)

    def _figures(self, test: EmbeddingTest, measurement: Measurement) -> TestFigures:
        figures = TestFigures.of(measurement.outcome, self._floors[test])
        return figures.model_copy(update=measurement.details)


class _Tests:
    """All of the policy's tests, against the counted rows of a reference."""

    def __init__(
        self, policy: EmbeddingPolicy, reference: VectorSample, counted: Mask, prepared: Arrays
    ) -> None:
        self._policy = policy
        self._components = ComponentTests(policy, reference, counted, prepared)
        self._reference = reference[counted]
        self._joint = on_directions(policy, self._reference.vectors)
        self._outputs = OutputTests(policy, self._reference)

    def measure(self, live: VectorSample, counted: CountedRows) -> Measurements:
        measurements = {
            **self._components.measure(live),
            **self._joint.measure(live.vectors),
            **self._outputs.measure(live),
        }
        alpha = self._policy.alphas.get("common_vectors")
        if alpha:
            measurements["common_vectors"] = Measurement(common_vectors_test(counted, alpha))
        return measurements

    def new_traffic(self, live: VectorSample, drifted: list[Measurement]) -> NewTraffic:
        row_scores = [each.row_scores for each in drifted if each.row_scores]
        return NewTraffic(self._reference, live, self._policy.maximum_kernel_rows, row_scores)

    def compare_classes(self, live: VectorSample, alpha: float) -> ClassComparison | None:
        """None where either side has no classes."""
        parity = self._outputs.label_parity(live, alpha)
        if not isinstance(parity, Measurement):
            return None
        return self._classes.compare(live, alpha, balance_moved=parity.outcome.drift)

    @cached_property
    def _classes(self) -> Classes:
        return Classes(self._reference)


def _with_features(
    result: EmbeddingResult,
    figures: dict[EmbeddingTest, TestFigures],
    measurements: dict[EmbeddingTest, Measurement],
) -> EmbeddingResult:
    """A feature has the largest effect among its tests that found drift, or else among all."""
    effects = {}
    charts: dict[str, Chart] = {}
    explanations = {}
    weakest_first = sorted(figures, key=lambda name: (figures[name].drift, figures[name].effect))
    for name in weakest_first:
        effects[feature_of(name)] = figures[name].effect
    for name, measurement in measurements.items():
        if measurement.chart:
            charts.setdefault(feature_of(name), measurement.chart)
        if measurement.explanation and figures[name].drift:
            explanations[name] = measurement.explanation
    effect = figures[weakest_first[-1]].effect if figures else 0.0
    return result.but(
        tests=figures, effect=effect, effects=effects, charts=charts, explanations=explanations
    )


def _with_new_traffic(
    result: EmbeddingResult, traffic: NewTraffic, window: Window
) -> EmbeddingResult:
    """Only the whole window has a map, which is large."""
    causes = traffic.causes()
    explanations = result.explanations | {FEATURE: causes[0].statement}
    result = result.but(causes=causes, groups=traffic.groups, explanations=explanations)
    return result.but(map=traffic.traffic_map()) if window.is_whole else result


def _done(measurements: Measurements) -> dict[EmbeddingTest, Measurement]:
    return {name: each for name, each in measurements.items() if isinstance(each, Measurement)}


def _against_the_rest(
    policy: EmbeddingPolicy, reference: VectorSample, numbers: NDArray[np.int64], window: Mask
) -> dict[EmbeddingTest, Outcome]:
    """Tests one of the reference's windows against the others, as if it were live."""
    rest = reference[~window]
    repeats = Repeats(rest.vectors, numbers[~window], policy.minimum_reference_rows)
    live = reference[window]
    counted = repeats.counted(live.vectors)
    live = live[counted.live]
    if len(live) < 2:
        return {}
    alphas = dict.fromkeys(policy.alphas, _ROUGH_ALPHA)
    rough = policy.model_copy(update={"permutations": _ROUGH_PERMUTATIONS, "alphas": alphas})
    pca = ComponentTests.prepare(rough, rest, repeats.distinct)
    measurements = _Tests(rough, rest, counted.reference, pca).measure(live, counted)
    return {name: each.outcome for name, each in _done(measurements).items()}
