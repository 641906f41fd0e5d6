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
@pytest.mark.slow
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


@pytest.mark.slow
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


@pytest.mark.parametrize("usual_bursts", [[], [10] * 8])
def test_a_common_vector_that_vanishes_is_drift_without_windows_too(usual_bursts):
    reference = with_bursts(vectors(800, 0), np.array(usual_bursts, int))
    table = {"v": with_common_vector(reference, 0.1), "id": [f"r{at}" for at in range(800)]}
    report = driftseal.fit(table, embedding="v", id="id").check({"v": vectors(500, 1)})
    assert report.finding_status == "FINDING"
    rarer = report.result("embedding")["causes"][0]["statement"]["rarer"]
    assert all(int(row_id[1:]) >= 720 for row_id in rarer)
    assert "much rarer. Such as: r7" in report.causes[0]["summary"]


def test_one_large_burst_is_no_drift_where_windows_show_that_it_was_brief():
    windows = [with_bursts(vectors(300, 0), [90]), vectors(300, 1), vectors(300, 2)]
    assert driftseal.fit(windows).check(vectors(500, 3)).finding_status == "NO_FINDING"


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


def sparse(rows, random, is_foreign=False):
    """Of 256 columns, 4 are not zero. Most rows have nothing in their first 32."""
    filled = 12 if is_foreign else 4
    columns = random.random((rows, 256)).argsort(axis=1)[:, :filled]
    matrix = np.zeros((rows, 256), np.float32)
    np.put_along_axis(matrix, columns, random.uniform(0.5, 1.5, columns.shape), axis=1)
    return matrix


def after_a_category(rows, random, is_foreign=False):
    """The first 32 columns embed one of 300 categories, and the other 96 are the row's own."""
    categories = np.random.default_rng(99).normal(size=(300, 32))
    own = random.normal(-1 if is_foreign else 1, 1, (rows, 96))
    return np.hstack([random.choice(categories, rows), own]).astype(np.float32)


def of_unlike_lengths(rows, random, is_foreign=False):
    """One row in twenty is a thousand times as long as the others."""
    matrix = vectors(rows, random, mix=(0, 0, 0, 1) if is_foreign else (0.5, 0.5, 0, 0))
    matrix[::20] *= 1_000
    return matrix


@pytest.mark.parametrize("shape", [sparse, after_a_category, of_unlike_lengths])
def test_rows_that_are_only_partly_alike_are_not_taken_for_copies(shape):
    random = np.random.default_rng(0)
    baseline = driftseal.fit(shape(2_000, random))
    clean = baseline.check(shape(500, random))
    assert clean.finding_status == "NO_FINDING"
    assert clean.result("embedding")["retries"] == 0
    mixed = np.vstack([shape(450, random), shape(50, random, is_foreign=True)])
    assert baseline.check(mixed).result("ood")["finding_status"] == "FINDING"


@pytest.mark.parametrize("shape", [sparse, after_a_category])
def test_retries_are_found_among_rows_that_are_partly_alike(shape):
    random = np.random.default_rng(0)
    baseline = driftseal.fit(with_bursts(shape(800, random), [10] * 8))
    report = baseline.check(with_bursts(shape(300, random), [10] * 3))
    assert report.finding_status == "NO_FINDING"
    assert report.result("embedding")["retries"] == 27


def test_ood_flags_its_stated_share_where_every_reference_row_was_retried():
    """Copies count as neighbours, so the threshold holds only if it was set among them too."""
    random = np.random.default_rng(0)
    baseline = driftseal.fit(with_bursts(random.normal(size=(2_000, 16)), [5] * 2_000))
    result = baseline.check(random.normal(size=(5_000, 16))).result("ood")
    assert result["flagged_count"] == pytest.approx(result["expected_count"], rel=0.4)


def test_a_frequent_vector_is_familiar_however_far_from_the_rest():
    frequent = with_bursts(-vectors(1, 5), [60])
    baseline = driftseal.fit(np.vstack([vectors(800, 0), frequent[:40]]))
    alone = baseline.check(vectors(400, 1)).result("ood")
    beside = baseline.check(np.vstack([vectors(400, 1), frequent[40:]])).result("ood")
    assert beside["flagged_count"] == alone["flagged_count"]


def test_noisy_copies_of_the_rows_that_pca_was_fitted_on_are_left_out():
    reference = np.random.default_rng(0).normal(size=(400, 300)).astype(np.float32)
    report = driftseal.fit(reference).check(with_bursts(reference, [1] * 400))
    assert report.finding_status == "NO_FINDING"
    assert report.result("embedding")["tests"]["ks"]["rows_left_out"] == 200
