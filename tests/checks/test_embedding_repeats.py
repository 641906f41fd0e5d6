"""Repeated vectors: bursts like the reference's are no drift, and floods are."""

import numpy as np
import pytest
from scipy import stats

import driftseal
from tests.checks.test_embeddings import DIMENSIONS, count_alarms, vectors
from tests.support.machine import shared


def with_bursts(rows, sizes, seed=0, noise=0.0007):
    """The first rows become bursts of these sizes, whose copies differ by float noise."""
    copies = np.repeat(rows[: len(sizes)], sizes, axis=0)
    copies += np.random.default_rng(seed).normal(0, noise, copies.shape).astype(np.float32)
    return np.vstack([copies, rows[len(copies) :]])


def with_common_vector(rows, share):
    rows = rows.copy()
    rows[len(rows) - int(share * len(rows)) :] = vectors(1, 1_000)
    return rows


@pytest.mark.parametrize(("copies", "references"), [(2, 3), (4, 1), (10, 1), (50, 1)])
def test_retried_prompts_raise_no_more_alarms_than_alpha_allows(copies, references):
    pool = np.load(shared("data/arrays/clinc150-minilm.npz"))["inside"].astype(np.float32)
    random = np.random.default_rng(0)

    def with_retries(rows):
        bursts = len(rows) // 10 // (copies - 1)
        return with_bursts(rows, [copies] * bursts, random)

    alarms = 0
    for _ in range(references):
        shuffled = random.permutation(pool)
        baseline = driftseal.fit(with_retries(shuffled[:2_000]))
        windows = [random.choice(shuffled[2_000:], 500, replace=False) for _ in range(15)]
        alarms += count_alarms(baseline, map(with_retries, windows))
    assert alarms <= stats.binom.ppf(0.99, 15 * references, 0.01)


def test_bursts_of_many_sizes_beside_a_common_vector_stay_within_alpha():
    def traffic(rows, seed):
        sizes = np.random.default_rng(seed).geometric(0.1, rows // 50)
        return with_bursts(with_common_vector(vectors(rows, seed), 0.15), sizes, seed)

    baseline = driftseal.fit(traffic(1_500, 0))
    alarms = count_alarms(baseline, [traffic(400, seed) for seed in range(1, 31)])
    assert alarms <= stats.binom.ppf(0.99, 30, 0.01)


@pytest.mark.parametrize("usual_bursts", [[], [10] * 8])
def test_a_flood_of_one_prompt_is_not_taken_for_retries(usual_bursts):
    baseline = driftseal.fit(with_bursts(vectors(800, 0), np.array(usual_bursts, int)))
    flood = with_bursts(vectors(500, 1), [100], noise=0.001)
    assert baseline.check(flood).finding_status == "FINDING"


def test_bursts_hide_no_drift():
    baseline = driftseal.fit(with_bursts(vectors(800, 0), [10] * 8))
    report = baseline.check(with_bursts(vectors(300, 1) + np.float32(0.5), [10] * 3))
    assert report.finding_status == "FINDING"
    assert report.result("embedding")["retries"] == 27


@pytest.mark.parametrize(
    ("share", "status"), [(0.15, "NO_FINDING"), (0.4, "FINDING"), (0, "FINDING")]
)
def test_a_change_in_the_share_of_a_common_vector_is_drift(share, status):
    windows = [with_common_vector(vectors(300, seed), 0.15) for seed in range(3)]
    report = driftseal.fit(windows).check(with_common_vector(vectors(900, 9), share))
    assert report.finding_status == status


def test_a_new_mix_of_a_few_fixed_vectors_is_drift():
    fixed = np.random.default_rng(0).normal(size=(10, DIMENSIONS))
    baseline = driftseal.fit(np.repeat(fixed, 80, axis=0))
    assert baseline.check(np.repeat(fixed, 20, axis=0)).finding_status == "NO_FINDING"
    assert baseline.check(np.repeat(fixed[:5], 40, axis=0)).finding_status == "FINDING"


@pytest.mark.parametrize("bursts", [1, 5])
def test_a_window_of_a_few_bursts_is_never_clean(bursts):
    baseline = driftseal.fit(with_bursts(vectors(800, 0), [20] * 4))
    report = baseline.check(with_bursts(vectors(20 * bursts, 1), [20] * bursts))
    for check in ("embedding", "ood"):
        assert report.result(check)["finding_status"] == "UNKNOWN"
        assert f"has {bursts} of the 20 vectors needed" in report.result(check)["reason"]
