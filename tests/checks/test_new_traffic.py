"""New topics, extreme requests, and what a finding says of them."""

import json
import re

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import cdist

import driftseal
from driftseal.detectors import MMD, NewTopics
from driftseal.detectors.kernels.gram import Kernel
from driftseal.detectors.kernels.topics import NeighbourGraph
from driftseal.detectors.neighbours.extremes import extreme_test
from driftseal.report.features import headline
from driftseal.report.traffic import traffic_reports
from tests.checks.test_embeddings import count_alarms, suggested
from tests.support.machine import shared
from tests.support.results import agree

DIMENSIONS = 64
KNOWN_TOPICS = 40
CENTRES = np.random.default_rng(0).normal(size=(KNOWN_TOPICS, DIMENSIONS))
# Each new topic lies near a known one: 40 near 0, and 41 near 1.
NEARBY = CENTRES[:2] + np.random.default_rng(1).normal(0, 0.6, (2, DIMENSIONS))


def requests(rows, seed, new=()):
    """Simulated, with ids that begin with their topic. The first rows have the `new` topics."""
    random = np.random.default_rng(seed)
    topics = random.integers(KNOWN_TOPICS, size=rows)
    topics[: len(new)] = new
    vectors = np.vstack([CENTRES, NEARBY])[topics] + random.normal(0, 0.7, (rows, DIMENSIONS))
    return {"id": [f"{topic}/{at}" for at, topic in enumerate(topics)], "embedding": vectors}


def topics_of(ids):
    return {int(row_id.split("/")[0]) for row_id in ids}


@pytest.fixture(scope="module")
def baseline():
    return driftseal.fit(requests(1_200, 0))


@pytest.fixture(scope="module")
def finding(baseline):
    return baseline.check(requests(400, 1, new=[40] * 25 + [41] * 15))


def test_each_new_topic_is_a_group_with_its_size_and_nearest_known_requests(finding):
    result = finding.result("embedding")
    assert result["tests"]["topics"]["drift"]
    larger, smaller = result["groups"]
    assert [group["rows"] - group["expected_rows"] for group in (larger, smaller)] == pytest.approx(
        [25, 15], abs=4
    )
    assert (topics_of(larger["typical"]), topics_of(larger["nearest_known"])) == ({40}, {0})
    assert (topics_of(smaller["typical"]), topics_of(smaller["nearest_known"])) == ({41}, {1})
    whole, first, second = finding.causes[:3]
    assert whole["rows"] == pytest.approx(40, abs=8)
    assert topics_of(whole["examples"]) <= {40, 41}
    assert first["examples"][:5] == larger["typical"]
    assert second["examples"][:5] == smaller["typical"]


def test_a_finding_is_worded_without_tests_or_components(finding):
    results = [result for result in finding.typed_results if result.finding_features]
    words = [*map(headline, results), *(cause["summary"] for cause in finding.causes)]
    assert "of 400 requests" in words[0]
    assert not re.search("component|classifier|mmd|topics|knn", " ".join(words), re.IGNORECASE)


def test_the_picture_sets_each_group_apart_and_keeps_ids_as_text(baseline):
    live = requests(400, 1, new=[40] * 25 + [41] * 15)
    report = baseline.check(live | {"id": [f"<b>{row_id}" for row_id in live["id"]]})
    points = report.result("embedding")["map"]
    for group in points["groups"]:
        assert np.linalg.norm(np.mean(group, axis=0)) > 3 * np.std(points["reference"])
    [traffic] = [each for result in report.typed_results for each in traffic_reports(result)]
    drawn = len(points["reference"]) + len(points["live"]) + sum(map(len, points["groups"]))
    assert traffic.picture.count("<circle") == drawn
    assert "&lt;b&gt;40/" in traffic.picture
    assert "<b>" not in traffic.picture


def test_replay_notices_other_examples_or_groups(finding):
    stored = json.loads(json.dumps(finding.result("embedding")))
    first, *others = stored["causes"]
    assert agree(stored, stored | {"causes": [first | {"examples": first["examples"][::-1]}]})
    assert not agree(stored, stored | {"causes": [first | {"examples": ["x"] * 10}, *others]})
    assert not agree(stored, stored | {"groups": []})


@pytest.mark.parametrize(
    "change",
    [
        lambda rows, random: rows + random.normal(0, 1, rows.shape),
        lambda rows, random: rows + random.normal(0, 0.8, DIMENSIONS),
        lambda rows, random: rows[:, ::-1],
        lambda rows, random: np.tile(rows[0], (len(rows), 1)),
    ],
    ids=["noise", "offset", "reversed", "stuck"],
)
def test_the_first_examples_are_the_changed_rows(baseline, change):
    live = requests(500, 2)
    live["embedding"][:50] = change(live["embedding"][:50], np.random.default_rng(3))
    examples = baseline.check(live).causes[0]["examples"]
    assert len(set(examples) & set(live["id"][:50])) >= 8


def test_rows_that_were_scaled_are_said_to_be_so():
    reference, live = np.split(np.random.default_rng(0).normal(size=(2_600, 300)), [2_000])
    live[:60] *= 3
    report = driftseal.fit(reference).check(live)
    assert "unusual length" in report.causes[0]["summary"]
    assert max(report.causes[0]["examples"]) < 60


def test_the_graph_has_each_rows_true_nearest_neighbours():
    rows = np.random.default_rng(0).normal(size=(700, 8))
    gram = Kernel(rows[:400]).with_window(rows[400:])
    pooled = rows[gram.places + np.repeat([0, 400], [400, 300])]
    nearest = np.argsort(cdist(pooled, pooled), axis=1)[:, 1:22]
    assert (NeighbourGraph(gram).neighbours == nearest).mean() > 0.999  # but for rounding


@pytest.mark.parametrize("distinct", [12, 100_000])
def test_the_topic_test_keeps_its_alpha_with_and_without_ties(distinct):
    random = np.random.default_rng(0)
    pool = random.normal(size=(distinct, 8))
    samples = (random.choice(pool, 200) for _ in range(300))
    alarms = sum(NewTopics(rows[:150], alpha=0.1).test(rows[150:]).drift for rows in samples)
    assert alarms <= stats.binom.ppf(0.99, 300, 0.1)


@pytest.mark.parametrize("law", ["exponential", "normal", "uniform"])
@pytest.mark.parametrize(("known", "live"), [(60, 500), (1_000, 200)])
def test_the_extreme_test_keeps_its_alpha(law, known, live):
    draw = getattr(np.random.default_rng(0), law)
    alarms = sum(extreme_test(draw(size=known), draw(size=live), 0.05).drift for _ in range(400))
    assert alarms <= stats.binom.ppf(0.99, 400, 0.05)


def test_three_wild_requests_are_reported_and_one_is_only_listed(baseline):
    wild = np.random.default_rng(5).normal(size=(3, DIMENSIONS))
    live = requests(500, 4)
    live["embedding"][:1] = wild[:1]
    report = baseline.check(live)
    assert report.finding_status == "NO_FINDING"
    assert report.result("ood")["flagged"][0]["id"] == live["id"][0]
    live["embedding"][:3] = wild
    [cause] = baseline.check(live).causes
    assert set(cause["examples"][:3]) == set(live["id"][:3])
    assert "stranger than any in the reference" in cause["summary"]


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 3], ids=["a usual reference", "one with an odd request"])
def test_three_random_vectors_among_real_requests_are_reported(seed):
    pool = np.load(shared("data/arrays/clinc150-minilm.npz"))["inside"].astype(np.float32)
    random = np.random.default_rng(seed)
    reference, usual = np.split(random.permutation(pool), [2_000])
    baseline = driftseal.fit(reference)
    windows = [random.choice(usual, 500, replace=False) for _ in range(3)]
    assert count_alarms(baseline, windows) == 0
    for window in windows:
        window[:3] = random.normal(0, window.std(), (3, window.shape[1]))
        assert baseline.check(window).result("ood")["tests"]["extreme"]["drift"]


def after_pca(reference, components):
    policy = suggested(reference)
    policy["embedding"] |= {"components": components, "alphas": {"pca_mmd": 0.02}}
    policy["ood"] |= {"components": components}
    return driftseal.fit(reference, policy)


def test_mmd_and_knn_after_pca_see_only_the_components():
    spreads = np.repeat([10, 1], [4, 16])
    reference, live = np.random.default_rng(0).normal(size=(2, 600, 20)) * spreads
    baseline = after_pca(reference, 4)
    discarded = live + np.repeat([0, 2], [4, 16])
    assert MMD(reference).test(discarded).drift
    assert baseline.check(discarded).finding_status == "NO_FINDING"
    report = baseline.check(live + np.repeat([4, 0], [4, 16]))
    assert report.result("embedding")["tests"]["pca_mmd"]["drift"]
    assert (
        report.result("ood")["threshold"]
        < driftseal.fit(reference).check(live).result("ood")["threshold"] / 2
    )


def test_mmd_and_knn_after_pca_do_not_leak():
    alarms = 0
    for seed in range(20):
        rows = np.random.default_rng(seed).normal(size=(350, 300))
        alarms += count_alarms(after_pca(rows[:200], 64), [rows[200:]])
    assert alarms <= stats.binom.ppf(0.99, 20, 0.025)
