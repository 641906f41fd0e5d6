"""Tests of all dimensions together. They fit nothing, so they need neither a split reference nor PCA.

They compare directions, where an embedding's meaning lies. A change of length alone shows in the component tests.
"""

import math

from driftseal.checks.embedding.policy import PERMUTATION_TESTS, EmbeddingPolicy
from driftseal.checks.embedding.result import ClassifierSeparates, JointDistributionMoved
from driftseal.checks.embedding.sample import Measurement, Measurements, VectorSample
from driftseal.checks.statement import Statement
from driftseal.detectors import MMD, DomainClassifier
from driftseal.detectors.kernels.gram import Kernel
from driftseal.detectors.kernels.permutation import KernelTest
from driftseal.detectors.samples import unit

_DETECTORS: dict[str, tuple[type[KernelTest], Statement]] = {
    "mmd": (MMD, JointDistributionMoved()),
    "classifier": (DomainClassifier, ClassifierSeparates()),
}
_AMPLE = 999  # permutations, for any alpha that they reach twice over


class JointTests:
    def __init__(self, policy: EmbeddingPolicy, reference: VectorSample) -> None:
        self._cap = policy.maximum_kernel_rows
        self._left_out = max(0, len(reference.keys) - self._cap)
        alphas = {name: policy.alphas[name] for name in PERMUTATION_TESTS if name in policy.alphas}
        self._kernel = Kernel(unit(reference.vectors[: self._cap])) if alphas else None
        self._tests = {
            name: _DETECTORS[name][0](
                self._kernel, min(policy.permutations, max(_AMPLE, math.ceil(2 / alpha))), alpha
            )
            for name, alpha in alphas.items()
            if self._kernel
        }

    def measure(self, live: VectorSample) -> Measurements:
        if not self._kernel:
            return {}
        gram = self._kernel.with_window(unit(live.vectors[: self._cap]))
        details = {
            "rows_left_out": len(live.keys) - gram.m,
            "reference_rows_left_out": self._left_out,
        }
        return {
            name: Measurement(test.judge(gram), _DETECTORS[name][1], None, details)
            for name, test in self._tests.items()
        }
