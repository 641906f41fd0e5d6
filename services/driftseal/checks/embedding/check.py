"""The policy's tests of a window's embeddings, on one segment."""

import pyarrow as pa

from driftseal.checks.calibration.history import window_numbers
from driftseal.checks.check import Arrays, Check, CheckSettings
from driftseal.checks.embedding import suggestion
from driftseal.checks.embedding.classes import Classes
from driftseal.checks.embedding.components import ComponentTests
from driftseal.checks.embedding.joint import JointTests
from driftseal.checks.embedding.outputs import OutputTests
from driftseal.checks.embedding.policy import EmbeddingPolicy, EmbeddingTest
from driftseal.checks.embedding.result import EmbeddingResult
from driftseal.checks.embedding.sample import Measurement, Measurements, VectorSample
from driftseal.checks.statement import Statement
from driftseal.checks.vectors.effect_floors import (
    calibration_windows,
    effect_floors,
    prepare_floors,
)
from driftseal.checks.vectors.result import TestFigures
from driftseal.checks.vectors.usable import Vectors
from driftseal.checks.window import Window
from driftseal.detectors.outcome import Outcome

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
        vectors = vectors.without_retries()
        sample = VectorSample.of(reference, vectors)
        windows = calibration_windows(window_numbers(reference)[vectors.positions], policy)
        trials = [_against_the_rest(policy, sample[~rows], sample[rows]) for rows in windows]
        return ComponentTests.prepare(policy, sample) | prepare_floors(policy.alphas, trials)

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
        sample = VectorSample.of(reference, vectors.without_retries())
        self._tests = _Tests(policy, sample, prepared)
        self._classes = Classes(sample) if policy.class_alpha else None
        self._floors = effect_floors(policy.alphas, policy.minimum_effects, prepared)

    def measure(self, window: Window) -> EmbeddingResult:
        policy = self._policy
        vectors = Vectors.of(window.rows, policy)
        result = EmbeddingResult(
            vectors=vectors.tally.counts, reference_vectors=self._reference_counts
        )
        too_few = self._unready or vectors.tally.too_few(policy, "window", policy.minimum_live_rows)
        if too_few:
            return result.concluded(reasons=too_few)

        live = VectorSample.of(window.rows, vectors.without_retries())
        measurements = self._tests.measure(live)
        done = _done(measurements)
        not_run = [why for why in measurements.values() if isinstance(why, Statement)]
        tests = {name: self._figures(name, measurement) for name, measurement in done.items()}
        drifted = [name for name, test in tests.items() if test.drift]
        result = result.but(
            retries=vectors.tally.usable - len(live.keys),
            tests=tests,
            effect=max((tests[name].effect for name in drifted or tests), default=0.0),
            effects={name: test.effect for name, test in tests.items()},
            explanations={name: done[name].explanation for name in drifted},
            charts={name: each.chart for name, each in done.items() if each.chart},
        )
        if drifted:
            result = self._with_classes(result, live)
        return result.concluded(drifted, [*vectors.tally.gaps(policy), *not_run])

    def _figures(self, test: EmbeddingTest, measurement: Measurement) -> TestFigures:
        figures = TestFigures.of(measurement.outcome, self._floors[test])
        return figures.model_copy(update=measurement.details)

    def _with_classes(self, result: EmbeddingResult, live: VectorSample) -> EmbeddingResult:
        alpha = self._policy.class_alpha
        if not self._classes or not alpha:
            return result
        parity = self._tests.outputs.label_parity(live, alpha)
        if not isinstance(parity, Measurement):
            return result
        return result.but(classes=self._classes.compare(live, alpha, parity.outcome.drift))


class _Tests:
    def __init__(self, policy: EmbeddingPolicy, reference: VectorSample, prepared: Arrays) -> None:
        self._components = ComponentTests(policy, reference, prepared)
        self._joint = JointTests(policy, reference)
        self.outputs = OutputTests(policy, reference)

    def measure(self, live: VectorSample) -> Measurements:
        return (
            self._components.measure(live) | self._joint.measure(live) | self.outputs.measure(live)
        )


def _done(measurements: Measurements) -> dict[EmbeddingTest, Measurement]:
    return {name: each for name, each in measurements.items() if isinstance(each, Measurement)}


def _against_the_rest(
    policy: EmbeddingPolicy, rest: VectorSample, window: VectorSample
) -> dict[EmbeddingTest, Outcome]:
    alphas = dict.fromkeys(policy.alphas, _ROUGH_ALPHA)
    rough = policy.model_copy(update={"permutations": _ROUGH_PERMUTATIONS, "alphas": alphas})
    tests = _Tests(rough, rest, ComponentTests.prepare(rough, rest))
    return {name: each.outcome for name, each in _done(tests.measure(window)).items()}
