"""A window too large to hold at once, through `fit` and `check`. The limits are made small."""

from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import driftseal
from driftseal.checks.features import all_rows
from driftseal.rows import id_sample, parted, tally
from driftseal.rows.vectors import with_extractor
from tests.support.calls import anthropic_message, calls
from tests.support.llm import DECLARED, REQUEST, chats
from tests.support.results import agree

SAMPLE_BYTES = 400 * id_sample.LEAST_ROW_BYTES
FAULTS = ("shift", "missing", "stuck", "unlisted", "unrelated", "labels", "probabilities")


def requests(rows, seed, faults=()):
    """Simulated."""
    random = np.random.default_rng(seed)
    amount = random.normal(0.5 * ("shift" in faults), 1, rows)
    fee = amount + random.normal(0, 0.3, rows)
    wait = random.exponential(size=rows).round(1)
    region = random.choice(["eu", "us", "asia"], rows, p=[0.5, 0.45, 0.05]).astype(object)
    if "unrelated" in faults:
        random.shuffle(fee)
    if "missing" in faults:
        wait[::5] = np.nan
        region[::7] = None
    if "stuck" in faults:
        wait[::3] = 0.7
    if "unlisted" in faults:
        region[::4] = random.choice(["mars", "EU", "moon"], len(region[::4]))
    denied = 0.6 if "labels" in faults else 0.2
    weights = [5, 1, 1] if "probabilities" in faults else [1, 1, 1]
    return pa.table({
        "id": [f"r{at}" for at in range(rows)],
        "amount": amount,
        "fee": fee,
        "wait": wait,
        "region": region,
        "decision": np.where(random.random(rows) < denied, "deny", "approve"),
        "p": random.dirichlet(weights, rows).tolist(),
        "model_revision": random.choice(["v1", "v2"], rows),
    })  # fmt: skip


def checked_in_parts(baseline, live, part_rows=250):
    with (
        patch.object(id_sample, "MOST_BYTES", SAMPLE_BYTES),
        patch.object(parted, "_ROWS_PER_SLICE", part_rows),
    ):
        return baseline.check(live)


def without_searches(result):
    """Without what comes from the sample."""
    of_sample = {"sample", "sampling", "causes"}
    return {key: value for key, value in result.items() if key not in of_sample}


@pytest.fixture(scope="module")
def baseline():
    roles = {"id": "id", "output": "decision", "probabilities": "p"}
    return driftseal.fit(requests(2_000, 0), segments=["region"], **roles)


@settings(max_examples=15)
@given(
    seed=st.integers(1, 1_000),
    rows=st.integers(600, 2_500),
    faults=st.sets(st.sampled_from(FAULTS), max_size=3),
    part_rows=st.integers(100, 1_000),
)
def test_a_table_judged_in_parts_has_the_results_of_the_whole(
    baseline, seed, rows, faults, part_rows
):
    live = requests(rows, seed, faults)
    whole = baseline.check(live).results
    in_parts = checked_in_parts(baseline, live, part_rows).results
    assert any(result.get("sample") for result in in_parts)
    assert list(map(without_searches, in_parts)) == list(map(without_searches, whole))


def test_the_sample_depends_on_neither_order_nor_cut_and_is_stated(baseline):
    live = requests(2_000, 1, ["shift"])
    report = checked_in_parts(baseline, live)
    shuffled = live.take(np.random.default_rng(0).permutation(len(live)))
    assert checked_in_parts(baseline, shuffled, part_rows=777).results == report.results
    sample = "a sample of 400 of the 2,000 rows"
    assert sample in report.result("input")["sampling"]
    assert all(sample in cause["summary"] for cause in report.causes[:2])
    assert "sample" not in report.result("coverage")
    assert "sample" not in report.result("input", "region=asia")  # which fits


def test_a_clean_window_states_its_sample_too(baseline):
    report = checked_in_parts(baseline, requests(2_000, 1))
    assert report.finding_status == "NO_FINDING"
    assert "a sample of 400 of the 2,000 rows" in report.to_html()


def test_the_sample_is_even_over_ids_that_count_up():
    rows = pa.table({"id": [f"request-{at}" for at in range(200_000)]})
    with patch.object(id_sample, "MOST_BYTES", 20_000 * id_sample.LEAST_ROW_BYTES):
        ids = id_sample.sample(parted.PartedRows.in_memory(rows))["id"].to_pylist()
    numbers = np.array([int(each.removeprefix("request-")) for each in ids])
    assert 19_990 < len(numbers) <= 20_000
    for groups in (numbers % 10, numbers % 64, numbers // 2_000):
        assert stats.chisquare(np.bincount(groups)).pvalue > 0.001


@pytest.mark.parametrize(("module", "limit"), [(tally, "MOST_VALUES"), (all_rows, "MOST_ROWS")])
def test_columns_too_large_to_hold_are_tested_on_the_sample(baseline, module, limit):
    with patch.object(module, limit, 2):
        result = checked_in_parts(baseline, requests(2_000, 1, ["shift"])).result("input")
    assert result["sampling"] == "The tests used a sample of 400 of the 2,000 rows."
    assert "amount" in result["finding_features"]


def test_a_table_without_ids_is_judged_whole():
    baseline = driftseal.fit(requests(500, 0).select(["amount"]))
    live = requests(2_000, 1).select(["amount"])
    assert checked_in_parts(baseline, live).results == baseline.check(live).results


def embedded(rows, seed, shift=0):
    vectors = np.random.default_rng(seed).normal(2, 1, (rows, 16))
    vectors[: rows // 4, :8] -= shift
    return vectors


@pytest.mark.parametrize("names", [["query"], ["query", "answer"]])
def test_vectors_are_tested_on_a_sample_and_counted_in_every_row(names):
    def table(cells):
        return pa.table({"id": list(map(str, range(len(cells))))} | dict.fromkeys(names, cells))

    reference = table(with_extractor(embedded(400, 0), "model/1"))
    baseline = driftseal.fit(reference, id="id", embedding=names if names[1:] else names[0])
    vectors = embedded(3_000, 1, shift=4)
    vectors[1_000] = 0
    vectors[2_000] = np.nan
    foreign = with_extractor(embedded(1, 2), "model/2")
    live = table(pa.concat_arrays([with_extractor(vectors, "model/1"), foreign]))

    check = "embeddings" if names[1:] else "embedding"
    result = checked_in_parts(baseline, live).result(check)
    assert result["finding_features"]
    assert "1 vectors came from the extractor 'model/2'" in result["reason"]
    assert result["sampling"] == "The tests used a sample of 400 of the 3,001 rows."
    own = result["named"]["query"]["ood"] if names[1:] else result
    counts = {why: count for why, count in own["vectors"].items() if count}
    assert counts == {"usable": 2_998, "zero": 1, "not_finite": 1, "other_extractor": 1}
    assert agree(result, checked_in_parts(baseline, live[::-1], part_rows=777).result(check))


def numbered(table):
    return table.append_column("id", pa.array(map(str, range(len(table)))))


def logprobs(responses):
    return numbered(driftseal.read_llm(responses, REQUEST, **DECLARED).select(["logprobs"]))


def test_one_response_of_another_model_is_found_outside_the_sample():
    baseline = driftseal.fit(logprobs(chats(300)), id="id")
    live = logprobs([*chats(1_000, seed=1), *chats(1, seed=2, model="other")])
    whole = baseline.check(live).result("topk")
    in_parts = checked_in_parts(baseline, live).result("topk")
    assert in_parts["sample"]["rows"] < 200
    assert whole["finding_features"]
    for key in ("live", "changed_fields", "missing_fields", "finding_features"):
        assert in_parts[key] == whole[key]


def test_one_response_of_another_revision_is_found_outside_the_sample():
    baseline = driftseal.fit(logprobs(chats(300)), id="id")
    revisions = pa.array(["v2"] + ["v1"] * 999)
    live = logprobs(chats(1_000, seed=1)).append_column("model_revision", revisions)
    reason = checked_in_parts(baseline, live).result("topk").get("reason")
    assert reason == "the window mixes the model revisions 'v1' and 'v2'"


def test_behaviour_counts_every_response_and_finds_one_model_that_is_not_approved():
    def table(made):
        return numbered(driftseal.read_llm(map(anthropic_message, made)).drop_columns("logprobs"))

    baseline = driftseal.fit(table(calls(1_000)), id="id")
    live = table([*calls(3_000, seed=1), *calls(1, seed=2, model="other")])
    whole = baseline.check(live).result("behaviour")
    report = checked_in_parts(baseline, live)
    in_parts = report.result("behaviour")
    assert in_parts["sample"]["rows"] <= 400
    assert in_parts["finding_features"] == ["model:other"]
    for key in ("bindings", "unapproved_models", "stray_responses"):
        assert in_parts[key] == whole[key]
    [cause] = report.causes
    assert cause["summary"] == "The model other is not approved, and gave 1 of 3,001 responses."
    assert cause["rows"] == 3_001
