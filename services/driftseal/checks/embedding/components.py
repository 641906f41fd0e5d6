"""Tests of each principal component, and of the reconstruction error: all that PCA discards.

The rows that PCA was fitted on spread further along its axes than fresh rows do. So it is fitted on
the first half of the reference, windows are tested against the second, and copies of fitted rows
are left out of both.
"""

from dataclasses import replace

import numpy as np

from driftseal.checks.check import Arrays
from driftseal.checks.embedding.joint import on_components
from driftseal.checks.embedding.policy import EmbeddingPolicy, EmbeddingTest
from driftseal.checks.embedding.result import OnlyFittedRows
from driftseal.checks.embedding.sample import Measurement, Measurements, RowScores, VectorSample
from driftseal.checks.histogram import Histogram, Numbers
from driftseal.detectors import CVM, KS, AndersonDarling
from driftseal.detectors.near_copies import are_near_copies
from driftseal.detectors.pca import PCA, fitted_half
from driftseal.detectors.ranks.dimensions import ByDimension, DimensionsOutcome
from driftseal.detectors.samples import Floats, Mask

_ALL_COLUMNS = slice(None)
_ERROR_COLUMN = slice(-1, None)
_DETECTORS: dict[EmbeddingTest, tuple[type[ByDimension], slice]] = {
    "ks": (KS, _ALL_COLUMNS),
    "cvm": (CVM, _ALL_COLUMNS),
    "anderson_darling": (AndersonDarling, _ALL_COLUMNS),
    "reconstruction": (AndersonDarling, _ERROR_COLUMN),
}
_TESTS: tuple[EmbeddingTest, ...] = (*_DETECTORS, "pca_mmd")
_MOST_COPIED_SHARE = 0.5  # of the held-out rows
_LISTED_COMPONENTS = 10


class ComponentTests:
    @staticmethod
    def prepare(policy: EmbeddingPolicy, reference: VectorSample, distinct: Mask) -> Arrays:
        """Fits PCA on `distinct` rows. `seen` holds the fingerprints that tests must leave out."""
        if not policy.alphas.keys() & _TESTS:
            return {}
        in_first_half = fitted_half(len(reference))
        candidates = distinct & in_first_half
        fitted = candidates & ~np.isin(reference.keys, reference.keys[distinct & ~in_first_half])
        seen = reference.keys[fitted]
        if fitted.sum() < candidates.sum() / 10:
            # Nearly all vectors recur. So will a window's, and PCA favours both sides alike.
            fitted = candidates
            seen = seen[:0]
        pca = PCA.fit(reference.vectors[fitted], policy.components)
        return pca.as_arrays() | {"seen": seen}

    def __init__(
        self, policy: EmbeddingPolicy, reference: VectorSample, counted: Mask, prepared: Arrays
    ) -> None:
        self._tests: dict[EmbeddingTest, tuple[ByDimension, slice]] = {}
        self._names = [name for name in _TESTS if name in policy.alphas]
        pca = PCA.from_arrays(prepared)
        if pca is None:
            return
        self._pca = pca
        self._seen = prepared["seen"]
        was_fitted = np.isin(reference.keys, self._seen)
        is_held_out = counted & ~fitted_half(len(reference)) & ~was_fitted
        held_out = reference.vectors.only(is_held_out)
        self._fitted = reference.vectors.only(counted & was_fitted)
        is_copy = are_near_copies(held_out, self._fitted)
        if is_copy.mean() > _MOST_COPIED_SHARE:
            # Most vectors recur. So will a window's, and PCA favours both sides alike.
            self._fitted = held_out.only(slice(0))
            is_copy[:] = False
        self._reference = self._pca.project(held_out)[~is_copy]
        self._joint = on_components(policy, self._reference)
        for name, (detector, columns) in _DETECTORS.items():
            if name in policy.alphas:
                test = detector(self._reference[:, columns], policy.alphas[name], policy.correction)
                self._tests[name] = (test, columns)

    def measure(self, live: VectorSample) -> Measurements:
        if not self._names:
            return {}
        was_fitted = np.isin(live.keys, self._seen) | are_near_copies(live.vectors, self._fitted)
        projected = self._pca.project(live.vectors)[~was_fitted]
        if len(projected) < 2:
            return {name: OnlyFittedRows(test=name) for name in self._names}
        measurements = self._joint.measure(projected)
        for name, (test, columns) in self._tests.items():
            outcome = test.test(projected[:, columns])
            outcome = replace(outcome, left_out=len(live) - len(projected))
            measurements[name] = self._describe(outcome, projected, ~was_fitted)
        return measurements

    def _describe(self, outcome: DimensionsOutcome, live: Floats, is_tested: Mask) -> Measurement:
        first_tested = live.shape[1] - len(outcome.distances)  # every test takes the last columns
        worst_first = np.argsort(-outcome.distances, kind="stable")
        worst = first_tested + int(worst_first[0])
        moved = first_tested + worst_first[outcome.drifted[worst_first]]

        ordinary = self._reference[:, worst].astype(np.float64)
        values = live[:, worst].astype(np.float64)
        chart = Histogram(Numbers.of(ordinary)).chart(Numbers.of(values))
        middle = np.median(ordinary)
        deviations = np.zeros(len(is_tested))
        deviations[is_tested] = np.abs(values - middle)
        row_scores = RowScores(deviations, np.abs(ordinary - middle))
        details = {
            "dimensions": len(worst_first),
            "drifted_count": len(moved),
            "drifted": [self._name(column) for column in moved[:_LISTED_COMPONENTS].tolist()],
        }
        return Measurement(outcome, chart=chart, details=details, row_scores=row_scores)

    def _name(self, column: int) -> str:
        if column < len(self._pca.axes):
            return f"component {column + 1}"
        return "reconstruction error"
