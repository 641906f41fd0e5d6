"""The embedding and ood checks, through `fit` and `check`."""

import json

import numpy as np
import pyarrow as pa
import pytest
from scipy import stats

import driftseal
from driftseal.checks.ood import vector_ids
from driftseal.contracts.errors import BadInput, BadPolicy
from driftseal.policy.suite import Suite
from driftseal.rows.vectors import with_extractor
from tests.support.machine import shared
from tests.support.results import agree

DIMENSIONS = 24
CENTRES = np.random.default_rng(99).normal(0, 1.5, (4, DIMENSIONS))


def draw(rows, seed, mix=(1 / 3, 1 / 3, 1 / 3, 0)):
    random = np.random.default_rng(seed)
    classes = random.choice(4, rows, p=mix)
    return (CENTRES[classes] + random.normal(size=(rows, DIMENSIONS))).astype(np.float32), classes


def vectors(rows, seed, **options):
    return draw(rows, seed, **options)[0]


def suggested(reference, **columns):
    policy = driftseal.fit(reference, **columns).policy
    return policy.model_dump(mode="json", exclude_none=True)


def edited(reference, columns=None, **changes):
    """A baseline from the suggested policy, with these keys of its embedding section changed."""
    policy = suggested(reference, **(columns or {}))
    return driftseal.fit(reference, policy | {"embedding": policy["embedding"] | changes})


def count_alarms(baseline, windows):
    return sum(baseline.check(window).finding_status != "NO_FINDING" for window in windows)


@pytest.fixture(scope="module")
def baseline():
    return driftseal.fit(vectors(800, 0))


def test_a_clean_window_passes_and_each_test_gives_its_figures(baseline):
    report = baseline.check(vectors(300, 1))
    assert (report.control_status, report.finding_status) == ("PASS", "NO_FINDING")
    tests = report.result("embedding")["tests"]
    of_components = {"ks", "cvm", "reconstruction"}
    assert tests.keys() == of_components | {"mmd", "classifier", "topics", "common_vectors"}
    for test in tests.values():
        assert {"drift", "distance", "p_value", "threshold"} <= test.keys()
    policy = baseline.policy
    assert sum(policy.embedding.alphas.values()) + sum(policy.ood.alphas.values()) <= 0.01


def test_new_responses_are_listed_with_their_nearest_reference_rows(baseline):
    reference = vectors(800, 0)
    live, classes = draw(300, 1, (0.3, 0.3, 0.3, 0.1))
    result = baseline.check(live).result("ood")
    assert (result["finding_features"], result["shift"]) == (["knn_distance"], "covariate_shift")
    assert {row["id"] for row in result["flagged"]} >= set(vector_ids(live[classes == 3]))
    worst = result["flagged"][0]
    unit = [side / np.linalg.norm(side, axis=1, keepdims=True) for side in (reference, live)]
    distances = 1 - unit[0] @ unit[1][vector_ids(live).index(worst["id"])]
    assert worst["score"] == pytest.approx(np.sort(distances)[:3].mean(), abs=1e-5)
    nearest = reference[np.argsort(distances)[:3]]
    assert [row["id"] for row in worst["neighbours"]] == vector_ids(nearest)


def test_pca_does_not_leak_when_there_are_more_dimensions_than_rows():
    alarms = 0
    for seed in range(25):
        rows = np.random.default_rng(seed).normal(size=(300, 300))
        alarms += count_alarms(driftseal.fit(rows[:200], alpha=0.05), [rows[200:]])
    assert stats.binomtest(alarms, 25, 0.05, "greater").pvalue > 0.01


def test_the_reference_does_not_drift_from_itself():
    reference = np.random.default_rng(0).normal(size=(400, 300))
    assert driftseal.fit(reference).check(reference).finding_status == "NO_FINDING"


@pytest.mark.parametrize("test", ["ks", "cvm", "anderson_darling", "reconstruction"])
def test_drift_in_discarded_dimensions_shows(test):
    spreads = np.repeat([10, 0.3], [4, 16])
    reference, live = np.random.default_rng(0).normal(size=(2, 500, 20)) * spreads
    live[:, -1] += 1.5
    result = edited(reference, components=4, alphas={test: 0.01}).check(live).result("embedding")
    assert result["finding_features"] == ["embedding"]
    assert result["tests"][test]["drifted"] == ["reconstruction error"]


def test_a_change_of_length_alone_shows(baseline):
    assert baseline.check(2 * vectors(300, 1)).result("embedding")["tests"]["ks"]["drift"]


def test_half_precision_and_common_vectors_are_no_drift():
    random = np.random.default_rng(0)
    flat = (random.normal(size=(1_200, 5)) @ random.normal(size=(5, 64))).astype(np.float32)
    halved = flat[800:].astype(np.float16)
    assert driftseal.fit(flat[:800]).check(halved).finding_status == "NO_FINDING"
    for distinct in (10, 200, 100_000):
        repeated = vectors(distinct, 0)[np.minimum(random.zipf(1.5, 1_200), distinct) - 1]
        assert driftseal.fit(repeated[:800]).check(repeated[800:]).finding_status == "NO_FINDING"


@pytest.mark.parametrize("shift", [0, 0.5])
def test_bad_vectors_are_counted_and_neither_hide_drift_nor_cause_it(baseline, shift):
    good = (vectors(200, 1) + np.float32(shift)).tolist()
    bad = [None, [np.nan] * DIMENSIONS, [np.inf] * DIMENSIONS, [0.0] * DIMENSIONS, [1.0, 2.0], []]
    clean = baseline.check({"embedding": good})
    spoiled = baseline.check({"embedding": bad + good})
    assert spoiled.finding_status == clean.finding_status == ("FINDING" if shift else "NO_FINDING")
    for check in ("embedding", "ood"):
        assert spoiled.result(check)["tests"] == clean.result(check)["tests"]
        counts = {
            "usable": 200,
            "missing": 1,
            "not_finite": 2,
            "zero": 1,
            "wrong_length": 2,
            "other_extractor": 0,
        }
        assert spoiled.result(check)["vectors"] == counts


def test_a_window_of_mostly_bad_vectors_is_never_clean(baseline):
    live = vectors(300, 1)
    live[100:] = np.nan
    report = baseline.check(live)
    assert report.result("embedding")["reason"] == "only 100 of 300 rows have a usable vector"
    assert report.finding_status == "UNKNOWN"
    assert baseline.check(live + 1).finding_status == "FINDING"


@pytest.mark.parametrize(
    "live", [np.ones((100, 9)), np.ones((0, DIMENSIONS)), {"other": [1, 2]}, vectors(5, 1)]
)
def test_what_cannot_be_compared_is_unknown(baseline, live):
    report = baseline.check(live)
    assert (report.control_status, report.finding_status) == ("INSUFFICIENT_DATA", "UNKNOWN")


def test_another_extractor_or_dimension_is_named():
    baseline = driftseal.fit({"embedding": with_extractor(vectors(300, 0), "mini/1")})
    assert baseline.policy.embedding.extractor == baseline.policy.ood.extractor == "mini/1"
    same = baseline.check({"embedding": with_extractor(vectors(99, 1), "mini/1")})
    assert same.finding_status == "NO_FINDING"
    other = baseline.check({"embedding": with_extractor(vectors(99, 1) + 5, "mini/2")})
    assert other.finding_status == "UNKNOWN"
    reason = other.result("ood")["reason"]
    assert "99 vectors came from the extractor 'mini/2', not 'mini/1'" in reason
    reason = baseline.check(np.ones((99, 9))).result("embedding")["reason"]
    assert "another dimension than 24, such as 9" in reason


def test_the_order_of_rows_changes_no_byte():
    matrix, classes = draw(600, 1, (0.6, 0.2, 0.1, 0.1))
    matrix[:200] = matrix[200:400]  # copies, under other labels and ids
    live = pa.table({"v": list(matrix), "y": classes, "id": [f"r{at}" for at in range(600)]})
    matrix, classes = draw(500, 0)
    reference = pa.table({"v": list(matrix), "y": classes, "id": range(500)})
    columns = {"embedding": "v", "output": "y", "id": "id"}
    reports = []
    for order in (np.arange(600), np.random.default_rng(0).permutation(600)):
        baseline = edited(reference.take(order[order < 500]), columns, maximum_kernel_rows=300)
        reports.append(baseline.check(live.take(order)))
    assert reports[0].to_json() == reports[1].to_json()
    capped = reports[0].result("embedding")["tests"]["mmd"]
    assert (capped["rows_left_out"], capped["reference_rows_left_out"]) == (100, 200)
    assert reports[0].result("embedding")["retries"] == 200
    assert reports[0].result("ood")["flagged"][0]["id"].startswith("r")


def test_an_empty_segment_does_not_blind_the_others():
    def table(seed, regions):
        return {"v": vectors(len(regions), seed), "region": regions}

    baseline = driftseal.fit(
        table(0, ["eu"] * 300 + ["us"] * 300 + ["rare"] * 3), embedding="v", segments=["region"]
    )
    live = table(1, ["eu"] * 200)
    report = baseline.check(live | {"v": live["v"] + 1})
    statuses = [
        report.result("embedding", f"region={name}")["finding_status"]
        for name in ("eu", "us", "rare")
    ]
    assert statuses == ["FINDING", "UNKNOWN", "UNKNOWN"]


def test_ordinary_windows_set_the_effect_that_counts():
    def window(seed, step=0.0):
        offset = np.random.default_rng([seed, 1]).normal(0, 0.3, DIMENSIONS)
        return vectors(80, seed) + offset + step

    def findings(baseline):
        statuses = [baseline.check(window(seed)).finding_status for seed in range(20, 28)]
        return statuses.count("FINDING")

    windows = [window(seed) for seed in range(10)]
    calibrated = driftseal.fit(windows, alpha=0.05)
    pooled = driftseal.fit(np.vstack(windows), alpha=0.05)
    assert findings(calibrated) <= 1
    assert findings(pooled) >= 6
    assert calibrated.check(window(30, step=1)).finding_status == "FINDING"


def answers(seed, mix=(1 / 3, 1 / 3, 1 / 3, 0), shift=0.0, relabel=(0, 1, 2, 3), certainty=0.9):
    matrix, classes = draw(500, seed, mix)
    labels = np.array(relabel)[classes]
    sure = np.random.default_rng(seed).uniform(certainty - 0.2, certainty, 500)
    probabilities = np.where(np.eye(4, dtype=bool)[labels], sure[:, None], (1 - sure[:, None]) / 3)
    return {"v": matrix + shift, "y": labels, "p": probabilities.tolist()}


@pytest.fixture(scope="module", params=[{"output": "y"}, {"exclude": ["y"]}])
def classifier(request):
    return driftseal.fit(answers(0), embedding="v", probabilities="p", **request.param)


@pytest.mark.parametrize(
    ("change", "shift", "words"),
    [
        ({}, None, ""),
        ({"shift": 0.4}, "covariate_shift", "no change was found in the model's outputs"),
        ({"mix": (0.7, 0.2, 0.1, 0)}, "label_shift", "explains the move in the inputs"),
        ({"mix": (0.7, 0.2, 0.1, 0), "shift": 0.4}, "covariate_shift", "so did"),
        ({"relabel": (0, 0, 2, 3)}, "output_shift", "only labels can confirm"),
        ({"certainty": 0.7}, "output_shift", "a changed model"),
    ],
)
def test_the_kind_of_shift_is_named(classifier, change, shift, words):
    results = classifier.check(answers(1, **change)).results
    found = [result for result in results if result["finding_features"]]
    assert {result["shift"] for result in found} == ({shift} if shift else set())
    assert all(words in result["reading"] for result in found)


def test_unmeasured_inputs_are_not_said_to_have_stayed():
    live = answers(1, relabel=(0, 0, 2, 3)) | {"v": np.zeros((500, DIMENSIONS))}
    report = driftseal.fit(answers(0), embedding="v", output="y", exclude=["p"]).check(live)
    assert report.result("output")["shift"] == "unexplained_output_shift"


def test_missing_probabilities_leave_the_other_tests_running(classifier):
    result = classifier.check(answers(1, shift=1) | {"p": [[np.nan]] * 500}).result("embedding")
    assert result["tests"]["mmd"]["drift"]
    assert "uncertainty: only 0 of 500" in result["reason"]


@pytest.mark.parametrize("method", ["uncertainty", "label_parity"])
@pytest.mark.slow
def test_a_test_of_outputs_keeps_its_alpha_under_ties_and_unequal_sizes(method):
    def sample(rows, seed):
        counts = np.random.default_rng(seed).multinomial(10, [0.5, 0.3, 0.2], rows)
        return {"v": vectors(rows, seed), "p": (counts / 10).tolist()}

    trials = 200
    columns = {"embedding": "v", "probabilities": "p"}
    policy = suggested(sample(300, 0), **columns)
    alone = {
        "columns": columns,
        "embedding": policy["embedding"] | {"alphas": {method: 0.1}, "minimum_effects": {}},
    }
    reports = [
        driftseal.fit(sample(300, 2 * n), alone).check(sample(80, 2 * n + 1)) for n in range(trials)
    ]
    assert {report.control_status for report in reports} == {"PASS"}
    findings = sum(report.finding_status == "FINDING" for report in reports)
    assert 0 < findings <= stats.binom.ppf(0.99, trials, 0.1)


def test_replay_allows_rounding_and_nothing_more(baseline):
    live = vectors(300, 1, mix=(0.3, 0.3, 0.3, 0.1))
    suite = baseline.suite
    jittered = {
        key: a * (1 + 1e-7) if a.dtype.kind == "f" else a for key, a in suite.prepared.items()
    }
    replayed = driftseal.Baseline(Suite(suite.policy, suite.reference, jittered)).check(live)
    stored = json.loads(baseline.check(live).to_json())["results"]
    assert all(map(agree, stored, replayed.results))
    ood = replayed.result("ood")
    renamed = [ood["flagged"][0] | {"id": "x"}, *ood["flagged"][1:]]
    for change in (
        {"finding_features": []},
        {"threshold": 0.9},
        {"flagged": renamed},
        {"flagged": []},
        {"rows": 301},
    ):
        assert not agree(ood, ood | change)
    assert not agree(ood | {"method": "ood/1"}, ood)


@pytest.mark.parametrize(
    ("check", "path", "rounding", "too_much"),
    [
        ("embedding", ("effect",), 0.005, 0.02),
        ("embedding", ("effects", "embedding"), 0.005, 0.02),
        ("embedding", ("tests", "ks", "distance"), 0.0001, 0.02),
        ("embedding", ("tests", "ks", "rows_left_out"), 0, 1),
        ("embedding", ("charts", "embedding", "live", 0), 2, 3),
        ("embedding", ("charts", "embedding", "edges", 0), 0.00005, 1),
        ("embedding", ("retries",), 0, 1),
        ("ood", ("flagged_count",), 2, 3),
        ("ood", ("threshold",), 0.0001, 0.02),
        ("ood", ("tests", "count", "distance"), 0.005, 0.02),
        ("ood", ("tests", "tail", "p_value"), 1e-13, 0.5),
        ("ood", ("flagged", 0, "score"), 0.0001, 0.02),
        ("ood", ("flagged", 0, "neighbours", 0, "distance"), 0.0001, 0.02),
    ],
)
def test_each_figure_has_its_own_tolerance_in_replay(baseline, check, path, rounding, too_much):
    stored = baseline.check(vectors(300, 1, mix=(0.3, 0.3, 0.3, 0.1))).result(check)

    def moved(step):
        replayed = json.loads(json.dumps(stored))
        parent = replayed
        for key in path[:-1]:
            parent = parent[key]
        parent[path[-1]] += step
        return replayed

    assert agree(stored, moved(rounding))
    assert not agree(stored, moved(too_much))


def test_bad_policies_and_references_are_refused_by_their_cause():
    with pytest.raises(BadPolicy, match="cannot reach the alpha of mmd"):
        edited(vectors(100, 0), permutations=100, alphas={"mmd": 0.001})
    with pytest.raises(BadInput, match="holds no vectors"):
        driftseal.fit({"v": ["a", "b"]}, embedding="v")


@pytest.mark.slow
def test_new_topics_beside_a_rise_in_refusals_are_not_called_label_shift():
    """The new topic lies among known ones, so no class's own test has the power to see it."""
    requests = np.load(shared("data/arrays/clinc150-minilm.npz"))["inside"].astype(np.float32)
    requests = np.random.default_rng(0).permutation(requests)
    topic = np.argsort(-requests @ requests[0])[:100]
    known = np.delete(requests, topic, axis=0)

    def traffic(rows, random, refusals):
        return {"v": rows, "y": np.where(random.random(len(rows)) < refusals, "refuse", "answer")}

    reference = traffic(known[:2_000], np.random.default_rng(0), refusals=0.05)
    baseline = driftseal.fit(reference, embedding="v", output="y")
    shifts = set()
    for seed in range(12):
        random = np.random.default_rng(seed)
        usual = random.choice(known[2_000:], 478, replace=False)
        new = random.choice(requests[topic], 22, replace=False)
        report = baseline.check(traffic(np.vstack([usual, new]), random, refusals=0.25))
        assert report.finding_status == "FINDING"
        shifts |= {result.get("shift") for result in report.results}
    assert "covariate_or_label_shift" in shifts
    assert "label_shift" not in shifts
