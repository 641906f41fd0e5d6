"""The top-k features, against the standard's cases and a plain implementation."""

import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy

from driftseal import topk_features
from driftseal.detectors.topk import FEATURES, Tolerances, summarise
from tests.support.machine import ROOT

CASES = json.loads((ROOT / "tests/checks/conformance/topk.json").read_text())["cases"]


@pytest.mark.parametrize("case", CASES, ids=[case["name"] for case in CASES])
def test_the_standards_values(case):
    if "raises" in case:
        with pytest.raises(ValueError, match="must be"):
            topk_features(case["logprobs"], requested_top_k=case["requested_top_k"])
    else:
        features = topk_features(case["logprobs"], requested_top_k=case["requested_top_k"])
        assert features == case["expected"]


@pytest.mark.parametrize(
    ("logprobs", "error"),
    [
        ([-9999, -9999], ValueError),
        ([0, -math.inf], ValueError),
        ([math.nan, -1], ValueError),
        ([1e-7, -17], ValueError),
        ([0.0, -12], ValueError),
        ([None, -1], TypeError),
        ("-1", TypeError),
        ({"a": -1, "b": -2}, TypeError),
    ],
)
def test_it_raises_where_the_standard_does(logprobs, error):
    with pytest.raises(error):
        topk_features(logprobs, requested_top_k=2)


def oracle(values, k):
    if len(values) < k or not all(-math.inf < value <= 0 for value in values):
        return None
    p = np.exp(sorted(values, reverse=True)[:k])
    if not 0 < p.sum() <= 1.000001:
        return None
    return [p.sum(), max(0, 1 - p.sum()), entropy(p), p[0] - p[1]]


VALUES = st.floats(-40, -0.5) | st.sampled_from([0.0, -1.0, -9999.0, 0.1, math.nan, -math.inf])


@given(st.lists(st.lists(st.lists(VALUES, max_size=6), max_size=5), max_size=4), st.integers(2, 4))
def test_a_window_equals_its_positions_one_by_one(responses, k):
    positions = [position for response in responses for position in response]
    offsets = (np.cumsum([0, *map(len, lists)]) for lists in (positions, responses))
    logprobs = np.array([value for position in positions for value in position])
    values, counts = summarise(logprobs, *offsets, k, Tolerances())

    assert values.shape == (len(responses), 3, len(FEATURES))
    for at, response in enumerate(responses):
        features = [oracle(position, k) for position in response]
        usable = [row for row in features if row]
        rows = usable or [[math.nan] * len(FEATURES)]
        expected = [reduce(rows, axis=0) for reduce in (np.mean, np.min, np.max)]
        np.testing.assert_allclose(values[at], expected, atol=1e-12)
        assert counts["usable"][at] == len(usable)
        assert sum(counts[name][at] for name in counts if name != "clamped") == len(response)
