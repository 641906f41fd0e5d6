"""The policy's tests, on one segment."""

import numpy as np
import pyarrow as pa

from driftseal.checks.check import Arrays, Check
from driftseal.checks.embedding.classes import Classes
from driftseal.checks.embedding.components import ComponentTests
from driftseal.checks.embedding.joint import JointTests
from driftseal.checks.embedding.outputs import OutputTests
from driftseal.checks.embedding.sample import Measurement, Measurements, Sample
from driftseal.checks.vectors.ordinary import effect_floors, ordinary_effect, ordinary_windows, window_numbers
from driftseal.checks.vectors.usable import Vectors
from driftseal.checks.vectors.verdicts import judged, status
from driftseal.checks.window import Window
from driftseal.contracts.policy import Policy
from driftseal.contracts.policy.embedding import EmbeddingPolicy
from driftseal.contracts.results import Result

_CALIBRATION_PERMUTATIONS = 99  # there, p-values only have to show that windows differ


class EmbeddingCheck(Check):
    method = "embedding/2"

    @classmethod
    def prepare(cls, policy: Policy, reference: pa.Table) -> Arrays:
        assert policy.embedding
        section, vectors = policy.embedding, Vectors.of(reference, policy.embedding)
        if vectors.tally.usable < section.minimum_reference_rows:
            return {}
        vectors = vectors.without_retries()
        sample = Sample.of(reference, vectors)
        rough = section.model_copy(
            update={"permutations": _CALIBRATION_PERMUTATIONS, "alphas": dict.fromkeys(section.alphas, 0.05)}
        )
        windows = ordinary_windows(window_numbers(reference, vectors.positions), section)
        trials = [_against_the_rest(rough, sample[~rows], sample[rows]) for rows in windows]
        prepared = ComponentTests.prepare(section, sample)
        for name in section.alphas:
            outcomes = [found.outcome for trial in trials if isinstance(found := trial[name], Measurement)]
            prepared[f"ordinary.{name}"] = np.array([ordinary_effect(outcomes, sum(section.alphas.values()))])
        return prepared

    def __init__(self, policy: Policy, reference: pa.Table, prepared: Arrays) -> None:
        assert policy.embedding
        self._policy = section = policy.embedding
        vectors = Vectors.of(reference, section)
        self._reference_counts = vectors.tally.counts
        self._unready = vectors.tally.too_few(section, "reference", section.minimum_reference_rows)
        if self._unready:
            return
        sample = Sample.of(reference, vectors.without_retries())
        self._tests = _Tests(section, sample, prepared)
        self._classes = Classes(sample) if section.class_alpha else None
        self._floors = effect_floors(section.alphas, section.minimum_effects, prepared)

    def measure(self, window: Window) -> Result:
        policy, vectors = self._policy, Vectors.of(window.rows, self._policy)
        result: Result = {"vectors": vectors.tally.counts, "reference_vectors": self._reference_counts}
        if reason := self._unready or vectors.tally.too_few(policy, "window", policy.minimum_live_rows):
            return result | status((), reason)

        live = Sample.of(window.rows, vectors.without_retries())
        measurements = self._tests.measure(live)
        done = {name: found for name, found in measurements.items() if isinstance(found, Measurement)}
        tests = {name: judged(found.outcome, self._floors[name]) | found.details for name, found in done.items()}
        drifted = [name for name, test in tests.items() if test["drift"]]
        doubts = [vectors.tally.doubt(policy), *(f"{n}: {why}" for n, why in measurements.items() if n not in done)]
        result |= status(drifted, "; ".join(filter(None, doubts))) | {
            "retries": vectors.tally.usable - len(live.keys),
            "tests": tests,
            "effect": max((tests[name]["effect"] for name in drifted or tests), default=0.0),
            "effects": {name: test["effect"] for name, test in tests.items()},
            "readings": {name: done[name].reading for name in drifted},
            "charts": {name: found.chart for name, found in done.items() if found.chart},
        }
        return result | self._by_class(live) if drifted else result

    def _by_class(self, live: Sample) -> Result:
        if not (self._classes and (alpha := self._policy.class_alpha)):
            return {}
        if not isinstance(parity := self._tests.outputs.label_parity(live, alpha), Measurement):
            return {}
        return {"classes": {"balance_moved": parity.outcome.drift} | self._classes.compare(live, alpha)}


class _Tests:
    def __init__(self, policy: EmbeddingPolicy, reference: Sample, prepared: Arrays) -> None:
        self._components, self._joint = ComponentTests(policy, reference, prepared), JointTests(policy, reference)
        self.outputs = OutputTests(policy, reference)

    def measure(self, live: Sample) -> Measurements:
        return self._components.measure(live) | self._joint.measure(live) | self.outputs.measure(live)


def _against_the_rest(policy: EmbeddingPolicy, rest: Sample, window: Sample) -> Measurements:
    return _Tests(policy, rest, ComponentTests.prepare(policy, rest)).measure(window)
