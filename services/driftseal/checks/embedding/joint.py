"""Tests of all dimensions together. They fit nothing, so they use the whole reference.

They compare directions, where an embedding's meaning lies. A change of length alone shows in the
component tests.
"""

import math

from driftseal.checks.embedding.policy import PERMUTATION_TESTS, EmbeddingPolicy, EmbeddingTest
from driftseal.checks.embedding.result import ClassifierSeparates, JointDistributionMoved
from driftseal.checks.embedding.sample import Measurement, Measurements, VectorSample
from driftseal.checks.statement import Statement
from driftseal.detectors import MMD, DomainClassifier
from driftseal.detectors.kernels.gram import Kernel
from driftseal.detectors.kernels.permutation import KernelTest
from driftseal.detectors.samples import unit

_DETECTORS: dict[EmbeddingTest, type[KernelTest]] = {"mmd": MMD, "classifier": DomainClassifier}
_EXPLANATIONS: dict[EmbeddingTest, Statement] = {
    "mmd": JointDistributionMoved(),
    "classifier": ClassifierSeparates(),
}
_USUAL_PERMUTATIONS = 999


class JointTests:
    def __init__(self, policy: EmbeddingPolicy, reference: VectorSample) -> None:
        self._tests: dict[EmbeddingTest, KernelTest] = {}
        names = [name for name in PERMUTATION_TESTS if name in policy.alphas]
        if not names:
            return
        self._most_rows = policy.maximum_kernel_rows
        self._left_out = max(0, len(reference) - self._most_rows)
        self._kernel = Kernel(unit(reference.vectors[: self._most_rows]))
        for name in names:
            alpha = policy.alphas[name]
            enough = max(_USUAL_PERMUTATIONS, math.ceil(2 / alpha))
            permutations = min(policy.permutations, enough)
            self._tests[name] = _DETECTORS[name](self._kernel, permutations, alpha)

    def measure(self, live: VectorSample) -> Measurements:
        if not self._tests:
            return {}
        gram = self._kernel.with_window(unit(live.vectors[: self._most_rows]))
        details = {"rows_left_out": len(live) - gram.m, "reference_rows_left_out": self._left_out}
        return {
            name: Measurement(test.judge(gram), _EXPLANATIONS[name], details=details)
            for name, test in self._tests.items()
        }
