"""Tests of all dimensions together, on one kernel."""

import math
from collections.abc import Callable, Mapping

from driftseal.checks.embedding.policy import EmbeddingPolicy, EmbeddingTest
from driftseal.checks.embedding.sample import Measurement, Measurements
from driftseal.detectors import MMD, DomainClassifier, NewTopics
from driftseal.detectors.kernels.gram import Kernel
from driftseal.detectors.kernels.permutation import KernelTest
from driftseal.detectors.samples import Floats, Rows, unit

_Detectors = Mapping[EmbeddingTest, type[KernelTest]]
_USUAL_PERMUTATIONS = 999


class JointTests:
    """Those of `detectors` that the policy names. `as_points` gives what they compare of rows."""

    def __init__(
        self,
        policy: EmbeddingPolicy,
        reference: Rows,
        detectors: _Detectors,
        as_points: Callable[[Floats], Floats],
    ) -> None:
        self._tests: dict[EmbeddingTest, KernelTest] = {}
        names = [name for name in detectors if name in policy.alphas]
        if not names:
            return
        self._as_points = as_points
        self._most_rows = policy.maximum_kernel_rows
        self._left_out = max(0, len(reference) - self._most_rows)
        self._kernel = Kernel(as_points(reference[: self._most_rows]))
        for name in names:
            alpha = policy.alphas[name]
            enough = max(_USUAL_PERMUTATIONS, math.ceil(2 / alpha))
            permutations = min(policy.permutations, enough)
            self._tests[name] = detectors[name](self._kernel, permutations, alpha)

    def measure(self, live: Rows) -> Measurements:
        if not self._tests:
            return {}
        gram = self._kernel.with_window(self._as_points(live[: self._most_rows]))
        details = {"rows_left_out": len(live) - gram.m, "reference_rows_left_out": self._left_out}
        return {
            name: Measurement(test.judge(gram), details=details)
            for name, test in self._tests.items()
        }


def on_directions(policy: EmbeddingPolicy, reference: Rows) -> JointTests:
    """They fit nothing, so they use the whole reference.

    An embedding's meaning lies in its direction. A change of length shows in the component tests.
    """
    detectors: _Detectors = {"mmd": MMD, "classifier": DomainClassifier, "topics": NewTopics}
    return JointTests(policy, reference, detectors, unit)


def on_components(policy: EmbeddingPolicy, projected: Rows) -> JointTests:
    """The last column, which is the reconstruction error, is left out unless it is the only one."""
    components = max(1, projected.shape[1] - 1)
    return JointTests(policy, projected, {"pca_mmd": MMD}, lambda rows: rows[:, :components])
