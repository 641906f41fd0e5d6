"""Tests of each principal component, and of the reconstruction error, which holds all that PCA discards."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from driftseal.checks.check import Arrays
from driftseal.checks.embedding.policy import EmbeddingPolicy, EmbeddingTest
from driftseal.checks.embedding.result import (
    ComponentsMoved,
    OnlyFittedRows,
    ReconstructionErrorChanged,
)
from driftseal.checks.embedding.sample import Measurement, Measurements, VectorSample
from driftseal.checks.histogram import Histogram, Numbers
from driftseal.checks.statement import Statement
from driftseal.detectors import CVM, KS, AndersonDarling
from driftseal.detectors.near_copies import NearCopies
from driftseal.detectors.pca import PCA
from driftseal.detectors.ranks.dimensions import ByDimension, DimensionsOutcome

_DETECTORS: dict[EmbeddingTest, tuple[type[ByDimension], slice]] = {
    "ks": (KS, slice(None)),
    "cvm": (CVM, slice(None)),
    "anderson_darling": (AndersonDarling, slice(None)),
    "reconstruction": (AndersonDarling, slice(-1, None)),
}
_MOST_FITTED_ROWS = 4_000
_LISTED_COMPONENTS = 10


class ComponentTests:
    @staticmethod
    def prepare(policy: EmbeddingPolicy, reference: VectorSample) -> Arrays:
        """PCA takes the first half, but for vectors that the second half has too."""
        if not policy.alphas.keys() & _DETECTORS.keys():
            return {}
        half = _fitted_rows(reference)
        own = ~np.isin(reference.keys[:half], reference.keys[half:])
        # Where nearly all vectors recur, so will a window's, and both sides are seen rows alike.
        recurring = own.sum() < half / 10
        pca = PCA.fit(
            reference.vectors[:half] if recurring else reference.vectors[:half][own],
            policy.components,
        )
        seen = reference.keys[:0] if recurring else reference.keys[:half][own]
        return {"mean": pca.mean, "axes": pca.axes, "least_error": pca.least_error, "seen": seen}

    def __init__(self, policy: EmbeddingPolicy, reference: VectorSample, prepared: Arrays) -> None:
        self._tests: dict[EmbeddingTest, tuple[ByDimension, slice]] = {}
        if "axes" not in prepared:
            return
        self._pca = PCA(prepared["mean"], prepared["axes"], prepared["least_error"])
        self._seen = prepared["seen"]
        half = _fitted_rows(reference)
        was_fitted = np.isin(reference.keys, self._seen)
        held_out = self._pca.project(reference.vectors[half:][~was_fitted[half:]])
        self._fitted = NearCopies(self._pca.project(reference.vectors[was_fitted]))
        repeats = self._fitted.among(held_out)
        if (
            repeats.mean() > 0.5
        ):  # in few dimensions every row has a close neighbour, which leaks nothing
            self._fitted = NearCopies(held_out[:0])
            repeats[:] = False
        self._reference = held_out[~repeats]
        for name, (detector, columns) in _DETECTORS.items():
            if name in policy.alphas:
                self._tests[name] = (
                    detector(self._reference[:, columns], policy.alphas[name], policy.correction),
                    columns,
                )

    def measure(self, live: VectorSample) -> Measurements:
        if not self._tests:
            return {}
        # A window may repeat reference rows. Those that PCA was fitted on would bring the leak back.
        projected = self._pca.project(live.vectors)
        projected = projected[~(np.isin(live.keys, self._seen) | self._fitted.among(projected))]
        if len(projected) < 2:
            return {name: OnlyFittedRows(test=name) for name in self._tests}
        return {
            name: self._describe(
                replace(test.test(projected[:, columns]), left_out=len(live.keys) - len(projected)),
                projected,
            )
            for name, (test, columns) in self._tests.items()
        }

    def _describe(self, outcome: DimensionsOutcome, live: NDArray[np.float32]) -> Measurement:
        components = len(self._pca.axes)
        first = live.shape[1] - len(
            outcome.distances
        )  # the reconstruction error is always the last column
        order = np.argsort(-outcome.distances, kind="stable")
        worst, moved = first + int(order[0]), first + order[outcome.drifted[order]]
        explanation: Statement = ReconstructionErrorChanged(components=components)
        if worst < components:
            count = int((moved < components).sum())
            explanation = ComponentsMoved(moved=count, components=components, worst=worst + 1)
        names = [
            f"component {at + 1}" if at < components else "reconstruction error"
            for at in moved.tolist()
        ]
        reference, window = (
            Numbers.of(side[:, worst].astype(np.float64)) for side in (self._reference, live)
        )
        details = {
            "dimensions": len(order),
            "drifted_count": len(moved),
            "drifted": names[:_LISTED_COMPONENTS],
        }
        return Measurement(outcome, explanation, Histogram(reference).chart(window), details)


def _fitted_rows(reference: VectorSample) -> int:
    return min(len(reference.keys) // 2, _MOST_FITTED_ROWS)
