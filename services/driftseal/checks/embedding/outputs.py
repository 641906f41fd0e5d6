"""Tests of what the model made of the embedded responses: how unsure it was, and which classes it gave."""

from collections import Counter

import numpy as np

from driftseal.checks.embedding.policy import EmbeddingPolicy
from driftseal.checks.embedding.result import (
    OUTPUT_TESTS,
    ClassBalanceMoved,
    EntropyChanged,
    FewLiveProbabilities,
    FewReferenceProbabilities,
    NoClasses,
)
from driftseal.checks.embedding.sample import Measurement, Measurements, VectorSample
from driftseal.checks.histogram import Histogram, Numbers
from driftseal.checks.result import Chart
from driftseal.checks.statement import Statement
from driftseal.contracts.names import MISSING, REST
from driftseal.detectors import KS
from driftseal.detectors.chi_square import chi_square_p_value
from driftseal.detectors.js import js_distance
from driftseal.detectors.outcome import Outcome

_CHARTED_CLASSES = 20


class OutputTests:
    def __init__(self, policy: EmbeddingPolicy, reference: VectorSample) -> None:
        self._policy, self._labels = policy, Counter(reference.labels.tolist())
        self._entropies = Numbers.of(reference.entropies)

    def measure(self, live: VectorSample) -> Measurements:
        return {
            name: (self._uncertainty if name == "uncertainty" else self.label_parity)(live, alpha)
            for name in OUTPUT_TESTS
            if (alpha := self._policy.alphas.get(name))
        }

    def _uncertainty(self, live: VectorSample, alpha: float) -> Measurement | Statement:
        policy, reference, window = self._policy, self._entropies, Numbers.of(live.entropies)
        if len(reference.observed) < policy.minimum_reference_rows:
            return FewReferenceProbabilities()
        if len(window.observed) < max(
            policy.minimum_live_rows, policy.minimum_usable_share * len(live.entropies)
        ):
            return FewLiveProbabilities(usable=len(window.observed), rows=len(live.entropies))
        explanation = EntropyChanged(
            reference_mean=round(float(reference.observed.mean()), 6),
            live_mean=round(float(window.observed.mean()), 6),
        )
        return Measurement(
            KS(reference.observed, alpha).test(live.entropies),
            explanation,
            Histogram(reference).chart(window),
        )

    def label_parity(self, live: VectorSample, alpha: float) -> Measurement | Statement:
        """Chi-square on the class counts, with their Jensen-Shannon distance."""
        labels = Counter(live.labels.tolist())
        if not labels.keys() - {MISSING} or not self._labels.keys() - {MISSING}:
            return NoClasses()
        classes = sorted(
            labels.keys() | self._labels.keys(), key=lambda c: (-labels[c] - self._labels[c], c)
        )
        reference, window = (
            np.array([side[name] for name in classes]) for side in (self._labels, labels)
        )
        distance = js_distance(reference, window)
        outcome = Outcome(
            distance=distance,
            effect=distance,
            p_value=chi_square_p_value(reference, window),
            threshold=alpha,
        )
        starts = np.arange(min(len(classes), _CHARTED_CLASSES + 1))
        chart: Chart = {
            "categories": [
                name if at < _CHARTED_CLASSES else REST
                for at, name in enumerate(classes[: len(starts)])
            ],
            "reference": np.add.reduceat(reference, starts).tolist(),
            "live": np.add.reduceat(window, starts).tolist(),
        }
        return Measurement(outcome, ClassBalanceMoved(), chart)
