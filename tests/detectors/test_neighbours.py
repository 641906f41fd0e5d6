"""kNN scores against brute force, and its test of a window by simulation."""

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import cdist

from driftseal.detectors import KNN
from driftseal.detectors.neighbours.excess import count_test, tail_test


def brute_force(reference, rows, k, skip=0):
    unit = [side / np.linalg.norm(side, axis=1, keepdims=True) for side in (rows, reference)]
    distances = 1 - unit[0] @ unit[1].T
    nearest = np.partition(distances, k + skip, axis=1)[:, : k + skip]
    return np.sort(nearest, axis=1)[:, skip:].mean(axis=1)


@pytest.mark.parametrize(
    ("n", "dimensions", "k", "decay"), [(300, 5, 1, 0), (1_100, 40, 10, 0), (4_200, 96, 4, 1)]
)
def test_scores_and_threshold_equal_brute_force(n, dimensions, k, decay):
    random = np.random.default_rng(0)
    reference = random.normal(size=(n, dimensions)) / np.arange(1, dimensions + 1) ** decay
    mostly_tail = random.normal(size=(150, dimensions))
    live = np.vstack([reference[:150] + 0.05, mostly_tail])
    detector = KNN(reference, k=k)
    assert (detector._index._width < dimensions) == bool(decay)
    outcome = detector.test(live)
    scores = brute_force(reference, live, k)
    assert outcome.scores == pytest.approx(scores, abs=5e-6)
    threshold = np.percentile(brute_force(reference, reference, k, skip=1), 99)
    assert outcome.score_threshold == pytest.approx(threshold, abs=5e-6)
    assert outcome.flagged.tolist() == (scores > outcome.score_threshold).tolist()
    nearest = cdist(live, reference, "cosine").argmin(axis=1)
    assert outcome.neighbours[:, 0].tolist() == nearest.tolist()


def test_a_reference_given_twice_flags_no_more_than_usual():
    reference, live = np.random.default_rng(0).normal(size=(2, 1_000, 16))
    outcome = KNN(np.vstack([reference, reference]), k=1).test(live)
    assert outcome.flagged.tolist() == KNN(reference, k=1).test(live).flagged.tolist()
    assert outcome.flagged.mean() < 0.03


def test_one_common_far_vector_neither_alarms_nor_blinds():
    reference, live = np.random.default_rng(0).normal(3, 1, (2, 1_000, 16))
    reference[:300] = live[:300] = -1
    detector = KNN(reference)
    assert not detector.test(live).drift
    live[-30:, :6] *= -1
    assert detector.test(live).drift
    assert detector.test(live).flagged[-30:].all()


def test_unusable_rows_keep_their_places():
    reference, live = np.random.default_rng(0).normal(size=(2, 100, 4))
    reference[0] = 0
    live[3] = 0
    live[5, 0] = np.inf
    live[7] = reference[9]
    outcome = KNN(reference).test(live)
    assert (np.flatnonzero(np.isnan(outcome.scores)).tolist(), outcome.left_out) == ([3, 5], 2)
    assert outcome.neighbours[7, 0] == 9
    assert outcome.neighbours[3, 0] == -1
    assert not outcome.flagged[3]


@pytest.mark.parametrize(("n", "m"), [(300, 300), (500, 25), (100, 600)])
@pytest.mark.parametrize(("dimensions", "tied"), [(3, False), (6, True)])
@pytest.mark.slow
def test_false_alarms_stay_within_alpha(n, m, dimensions, tied):
    trials = np.random.default_rng(4).normal(size=(150, n + m, dimensions))
    if tied:
        trials = trials.round()
    alarms = sum(KNN(rows[:n], k=3).test(rows[n:]).drift for rows in trials)
    assert stats.binomtest(alarms, 150, 0.05, "greater").pvalue > 0.005


def test_the_tail_p_value_is_a_permutation_test_widened_for_paired_scores():
    random = np.random.default_rng(0)
    reference = random.normal(size=1_500)
    live = random.normal(0, 1.15, 500)
    outcome = tail_test(reference, live, 0.05)
    pooled = np.r_[reference, live]
    weights = np.log(100 / (stats.rankdata(-pooled) - 0.5)).clip(0)
    permuted = random.permuted(np.tile(weights, (10_000, 1)), axis=1)[:, :500].sum(axis=1)
    assert 0.001 < outcome.p_value < 0.2
    deviation = stats.norm.isf((permuted >= weights[1_500:].sum()).mean())
    widened = deviation * (2_000 / 2_300) ** 0.5
    assert stats.norm.isf(outcome.p_value) == pytest.approx(widened, abs=0.1)


def test_the_count_is_beta_binomial():
    live = np.r_[np.zeros(190), np.full(10, 5_000.0)]
    outcome = count_test(np.arange(1_000.0), live, 989.5, 0.05)
    assert outcome.p_value == pytest.approx(stats.betabinom.sf(9, 200, 1 + 10 / 1.6, 990 / 1.6))


def test_copies_of_a_row_get_one_score_wherever_they_stand():
    random = np.random.default_rng(0)
    decay = np.sqrt(np.arange(1, 97))
    reference = random.normal(size=(5_000, 96)) / decay
    live = random.normal(size=(150, 96)) / decay
    which = random.integers(len(live), size=700)
    detector = KNN(reference, k=3)
    scores = detector.test(live[which]).scores
    assert len(set(zip(which, scores, strict=True))) == len(set(which))
    assert scores == pytest.approx(brute_force(reference, live, 3)[which], abs=5e-6)
