"""MMD and the domain classifier, against brute force and by simulation."""

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import cdist, pdist

from driftseal.detectors import MMD, DomainClassifier

DETECTORS = [MMD, DomainClassifier]


@pytest.mark.parametrize(
    ("n", "m", "offset"), [(700, 300, 0), (40, 600, 0), (2_000, 5, 0), (300, 257, 1e4)]
)
def test_mmd_equals_the_unbiased_estimate(n, m, offset):
    random = np.random.default_rng(0)
    reference = random.normal(offset, 1, (n, 20))
    live = random.normal(offset + 0.1, 1.1, (m, 20))
    detector = MMD(reference)
    xx, yy, xy = (
        np.exp(-((distances / detector.kernel.bandwidth) ** 2)).mean()
        for distances in (pdist(reference), pdist(live), cdist(reference, live))
    )
    assert detector.kernel.bandwidth == pytest.approx(np.median(pdist(reference)), rel=0.02)
    assert detector.test(live).distance == pytest.approx(xx + yy - 2 * xy, abs=3e-7)


@pytest.mark.parametrize("detector", DETECTORS)
@pytest.mark.parametrize(("n", "m"), [(60, 60), (150, 15), (20, 100)])
@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.slow
def test_false_alarms_stay_within_alpha(detector, n, m, tied):
    trials = np.random.default_rng(2).normal(size=(200, n + m, 2))
    if tied:
        trials = trials > 0
    alarms = sum(detector(rows[:n]).test(rows[n:]).drift for rows in trials)
    assert stats.binomtest(alarms, 200, 0.05, "greater").pvalue > 0.005


@pytest.mark.parametrize("detector", DETECTORS)
def test_a_changed_correlation_shows_and_the_p_value_is_never_zero(detector):
    reference, live = np.random.default_rng(0).normal(size=(2, 400, 2))
    outcome = detector(reference).test(live[:, [0, 0]])
    assert (outcome.drift, outcome.p_value, outcome.threshold) == (True, 1 / 101, 0.05)


@pytest.mark.parametrize("detector", DETECTORS)
def test_the_order_of_rows_changes_nothing_even_under_a_cap(detector):
    reference, live = np.random.default_rng(0).normal(size=(2, 400, 8))
    forwards = detector(reference, maximum_rows=300).test(live)
    assert forwards == detector(reference[::-1], maximum_rows=300).test(live[::-1])
    assert forwards.left_out == 100


@pytest.mark.parametrize("detector", DETECTORS)
def test_identical_rows_and_a_nan_are_no_drift(detector):
    outcome = detector(np.ones((90, 4))).test(np.vstack([np.ones((30, 4)), [np.nan] * 4]))
    assert (outcome.p_value, outcome.left_out) == (1, 1)


def test_a_cap_samples_copies_fairly():
    distinct = np.random.default_rng(0).normal(size=(10, 4))
    values = distinct[np.random.default_rng(1).integers(0, 10, 6_000)]
    assert MMD(values[:3_000], maximum_rows=300).test(values[3_000:]).effect < 0.06


def test_the_classifier_scores_an_auroc():
    reference, live = np.random.default_rng(0).normal(size=(2, 500, 3))
    detector = DomainClassifier(reference)
    assert detector.test(live).distance == pytest.approx(0.5, abs=0.08)
    shifted = detector.test(live + np.array([1, 0, 0]))
    assert shifted.distance == pytest.approx(stats.norm.cdf(0.5**0.5), abs=0.04)


def test_an_alpha_out_of_reach_is_refused():
    with pytest.raises(ValueError, match="cannot reach"):
        MMD(np.eye(9), permutations=100, alpha=0.001)
