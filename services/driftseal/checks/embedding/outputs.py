"""Tests of the model's outputs: how unsure it was, and which classes it gave."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from driftseal.checks.embedding.policy import EmbeddingPolicy
from driftseal.checks.embedding.result import (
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
        self._policy = policy
        self._labels = Counter(reference.labels.tolist())
        self._entropies = Numbers.of(reference.entropies)

    def measure(self, live: VectorSample) -> Measurements:
        alphas = self._policy.alphas
        measurements: Measurements = {}
        if "uncertainty" in alphas:
            measurements["uncertainty"] = self._uncertainty(live, alphas["uncertainty"])
        if "label_parity" in alphas:
            measurements["label_parity"] = self.label_parity(live, alphas["label_parity"])
        return measurements

    def _uncertainty(self, live: VectorSample, alpha: float) -> Measurement | Statement:
        policy = self._policy
        reference = self._entropies
        window = Numbers.of(live.entropies)
        if len(reference.observed) < policy.minimum_reference_rows:
            return FewReferenceProbabilities()
        needed = max(policy.minimum_live_rows, policy.minimum_usable_share * len(live))
        if len(window.observed) < needed:
            return FewLiveProbabilities(usable=len(window.observed), rows=len(live))
        explanation = EntropyChanged(
            reference_mean=round(float(reference.observed.mean()), 6),
            live_mean=round(float(window.observed.mean()), 6),
        )
        outcome = KS(reference.observed, alpha).test(live.entropies)
        return Measurement(outcome, explanation, Histogram(reference).chart(window))

    def label_parity(self, live: VectorSample, alpha: float) -> Measurement | Statement:
        """Chi-square on the class counts, with their Jensen-Shannon distance."""
        labels = Counter(live.labels.tolist())
        if labels.keys() <= {MISSING} or self._labels.keys() <= {MISSING}:
            return NoClasses()
        totals = labels + self._labels
        classes = sorted(totals, key=lambda name: (-totals[name], name))
        reference = np.array([self._labels[name] for name in classes])
        window = np.array([labels[name] for name in classes])
        distance = js_distance(reference, window)
        outcome = Outcome(
            distance=distance,
            effect=distance,
            p_value=chi_square_p_value(reference, window),
            threshold=alpha,
        )
        return Measurement(outcome, ClassBalanceMoved(), _chart(classes, reference, window))


def _chart(classes: list[str], reference: NDArray[np.int64], live: NDArray[np.int64]) -> Chart:
    """The first classes have a bar each, and the rest share one."""
    categories = classes[:_CHARTED_CLASSES]
    if len(classes) > _CHARTED_CLASSES:
        categories.append(REST)
    starts = np.arange(len(categories))
    return {
        "categories": categories,
        "reference": np.add.reduceat(reference, starts).tolist(),
        "live": np.add.reduceat(live, starts).tolist(),
    }
