"""KS, CVM and Anderson-Darling on each dimension, against SciPy and by simulation."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from driftseal.detectors import CVM, KS, AndersonDarling
from driftseal.detectors.ranks.anderson_darling import _LIMIT

DETECTORS = [KS, CVM, AndersonDarling]


def samples(n, m, dimensions=12, seed=0):
    random = np.random.default_rng(seed)
    reference = random.normal(size=(n, dimensions))
    live = random.normal(np.linspace(0, 0.3, dimensions), 1, (m, dimensions))
    return reference, live


@pytest.mark.parametrize(("n", "m"), [(300, 70), (64, 65), (25, 400), (5_000, 1_001)])
def test_ks_agrees_with_scipy(n, m):
    reference, live = samples(n, m)
    reference[:, :3] = reference[:, :3].round()
    live[:, :3] = live[:, :3].round()
    ours = KS(reference).test(live)
    theirs = stats.ks_2samp(reference, live)
    assert ours.distances == pytest.approx(theirs.statistic, abs=1e-12)
    assert ours.p_value == pytest.approx(min(1, 12 * theirs.pvalue.min()), rel=1e-6)
    usual = theirs.pvalue > 1e-6
    tolerance = 1e-6 if n < 1_000 else 0.04
    assert ours.p_values[usual] == pytest.approx(theirs.pvalue[usual], rel=tolerance)


@pytest.mark.parametrize(("n", "m"), [(300, 70), (64, 65), (25, 400), (5_000, 1_001)])
def test_cvm_agrees_with_scipy_on_untied_data(n, m):
    reference, live = samples(n, m)
    ours = CVM(reference).test(live)
    theirs = stats.cramervonmises_2samp(reference, live)
    assert ours.distances == pytest.approx(theirs.statistic, rel=1e-7)
    assert ours.p_values == pytest.approx(theirs.pvalue, abs=1e-6)


def test_anderson_darling_has_the_published_critical_values():
    tails = _LIMIT.tail(np.array([0.01, 1.933, 2.492, 3.878]))
    assert tails == pytest.approx([1, 0.1, 0.05, 0.01], rel=2e-3)


whole_numbers = st.lists(st.integers(0, 6), min_size=2, max_size=25)


@given(whole_numbers, whole_numbers)
def test_tied_statistics_equal_their_definitions(reference, live):
    n = len(reference)
    m = len(live)
    pooled = np.unique(reference + live)
    below = [np.searchsorted(np.sort(side), pooled, "right") for side in (reference, live)]
    ranks = np.arange(1, n + m + 1)
    gaps = np.interp(ranks, np.r_[0, below[0] + below[1]], np.r_[0, below[0] / n - below[1] / m])
    assert KS(reference).test(live).distance == pytest.approx(np.abs(gaps).max())
    squared = (gaps**2).sum() * n * m / (n + m) ** 2
    assert CVM(reference).test(live).distance == pytest.approx(squared, abs=1e-9)
    weighted = (gaps[:-1] ** 2 / (ranks * (n + m - ranks))[:-1]).sum() * n * m
    assert AndersonDarling(reference).test(live).distance == pytest.approx(weighted, abs=1e-9)


@pytest.mark.parametrize("detector", DETECTORS)
@pytest.mark.parametrize(("n", "m"), [(200, 200), (500, 30), (40, 300)])
@pytest.mark.parametrize("kind", ["untied", "rounded", "binary", "mostly zero"])
def test_false_alarms_stay_within_alpha(detector, n, m, kind):
    values = np.random.default_rng(1).normal(size=(n + m, 2_000))  # each dimension is one trial
    values = {
        "untied": values,
        "rounded": values.round(),
        "binary": values > 0,
        "mostly zero": values.clip(1),
    }[kind]
    p_values = detector(values[:n]).test(values[n:]).p_values
    for alpha in (0.05, 0.005):
        alarms = int((p_values <= alpha).sum())
        assert stats.binomtest(alarms, 2_000, alpha, "greater").pvalue > 0.005


@pytest.mark.parametrize("detector", DETECTORS)
def test_a_constant_column_drifts_only_when_its_value_changes(detector):
    fitted = detector(np.ones((100, 1)))
    assert (fitted.test(np.ones((37, 1))).distance, fitted.test(np.ones((37, 1))).p_value) == (0, 1)
    assert fitted.test(np.full((37, 1), 2.0)).drift


@pytest.mark.parametrize("detector", DETECTORS)
def test_a_nan_row_is_counted_and_changes_nothing(detector):
    reference, live = samples(300, 200)
    clean = detector(reference).test(live)
    spoiled = detector(reference).test(np.vstack([live, [np.nan] * 12]))
    assert (spoiled.p_value, spoiled.left_out, clean.left_out) == (clean.p_value, 1, 0)


def test_the_same_values_at_another_precision_are_no_drift():
    values = np.random.default_rng(0).choice([0.1, 0.7], (600, 3))
    single = values.astype(np.float32)
    assert KS(values).test(single).distance == 0
    assert KS(single).test(values).distance == 0


def test_fdr_is_benjamini_and_hochberg():
    reference, live = samples(400, 400, 60)
    outcome = CVM(reference, correction="fdr").test(live)
    corrected = stats.false_discovery_control(outcome.p_values)
    assert outcome.p_value == pytest.approx(corrected.min())
    assert outcome.drifted.tolist() == (corrected <= 0.05).tolist()
    assert outcome.drifted.sum() > CVM(reference).test(live).drifted.sum()


def test_anderson_darling_sees_a_tail_that_ks_misses():
    reference, live = np.random.default_rng(3).normal(size=(2, 2_000))
    live[:70] = 6
    assert AndersonDarling(reference).test(live).drift
    assert not KS(reference).test(live).drift


@pytest.mark.parametrize(
    ("live", "cause"),
    [
        (np.ones((9, 3)), "3 dimensions"),
        (np.empty((0, 12)), "rows of numbers"),
        (np.full((9, 12), np.nan), "0 rows"),
    ],
)
def test_an_unusable_window_is_refused_by_its_cause(live, cause):
    with pytest.raises(ValueError, match=cause):
        KS(samples(50, 50)[0]).test(live)


def test_one_small_detector_loads_no_others():
    code = "import sys, driftseal.detectors.pca\n"
    code += "sys.exit(bool({'numba', 'scipy'} & sys.modules.keys()))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
