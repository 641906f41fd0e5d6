"""The methods behind the input and output checks, against SciPy and plain definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from driftseal.detectors.chi_square import chi_square_p_value
from driftseal.detectors.kolmogorov import kolmogorov_tail
from driftseal.detectors.ks import ks_test
from driftseal.detectors.rank_correlation import RankSums, coarse_ranks, correlations, octiles
from driftseal.detectors.shares import rise_p_value
from driftseal.detectors.tail import fit_tails, tail_p_value
from driftseal.detectors.ties import piles

SEEDS = st.integers(0, 2**32)


@pytest.mark.filterwarnings("ignore:ks_2samp")
@given(
    SEEDS,
    st.integers(1, 300),
    st.integers(1, 300),
    st.sampled_from([0, 0.5, 3]),
    st.sampled_from([0, 9]),
)
def test_small_ks_p_values_keep_their_relative_accuracy(seed, n, m, shift, decimals):
    random = np.random.default_rng(seed)
    reference = np.sort(random.normal(0, 1, n).round(decimals))
    live = np.sort(random.normal(shift, 1, m).round(decimals))
    oracle = stats.ks_2samp(reference, live)
    expected = (oracle.statistic, oracle.pvalue)
    assert ks_test(reference, live) == pytest.approx(expected, rel=1e-9, abs=1e-40)


@pytest.mark.parametrize("n", [1, 2, 7, 60, 140, 141, 900, 9_000])
def test_the_kolmogorov_tail_is_scipys_in_every_regime(n):
    for z in (0.1, 0.2, 0.3, 0.5, 0.8, 1.2, 1.48, 1.5, 1.99, 2.01, 3):
        distance = min(1.0, z / n**0.5)
        assert kolmogorov_tail(distance, n) == pytest.approx(stats.kstwo.sf(distance, n), abs=1e-10)


def test_chi_square_is_scipys_with_rare_categories_pooled():
    oracle = stats.chi2_contingency([[50, 30, 9], [40, 45, 8]], correction=False).pvalue
    p_value = chi_square_p_value(np.array([50, 30, 4, 5, 0]), np.array([40, 45, 3, 1, 4]))
    assert p_value == pytest.approx(oracle)


@pytest.mark.parametrize(
    ("n", "m", "share"), [(50, 20, 0.3), (5_000, 30, 0.002), (5_000, 500, 0.0005), (200, 900, 0.02)]
)
@pytest.mark.parametrize("alpha", [0.01, 0.0001])
def test_the_test_of_a_share_keeps_its_level(n, m, share, alpha):
    before, after = (stats.binom.pmf(np.arange(min(rows, 60) + 1), rows, share) for rows in (n, m))
    level = sum(
        p * q
        for i, p in enumerate(before)
        for j, q in enumerate(after)
        if rise_p_value(i, n, j, m) < alpha
    )
    assert 0 < level <= alpha


@given(st.lists(st.integers(0, 9), min_size=1, max_size=60), st.integers(2, 6))
def test_every_pile_is_found(values, least):
    counts = zip(*np.unique(values, return_counts=True), strict=True)
    expected = [[value, count] for value, count in counts if count >= least]
    assert piles(np.sort(np.array(values, float)), least)[:, :2].tolist() == expected


def test_coarse_ranks_give_nearly_spearmans_correlation():
    columns = np.exp(np.random.default_rng(0).normal(size=(2, 5_000)).cumsum(axis=0))
    ranks = np.empty((2, 5_000), np.float32)
    for values, into in zip(columns, ranks, strict=True):
        coarse_ranks(values, octiles(np.sort(values)), into)
    _, covariances = RankSums.of(ranks).moments()
    spearman = stats.spearmanr(*columns).statistic
    assert correlations(covariances)[0, 1] == pytest.approx(spearman, abs=0.03)


@pytest.mark.parametrize("windows", [10, 30, 300])
def test_a_fitted_tail_keeps_about_its_level_on_normal_values(windows):
    centres, spreads = fit_tails(np.random.default_rng(0).normal(size=(windows, 2_000)), 0)
    limits = centres + spreads * stats.norm.isf(0.01)
    assert 0.001 < stats.norm.sf(limits).mean() < 0.02
    assert tail_p_value(limits[:1], centres[:1], spreads[:1]) == pytest.approx(0.01)
