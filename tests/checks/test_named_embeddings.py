"""Several embeddings in one monitor, through `fit` and the commands."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import driftseal
from driftseal.cli import main
from driftseal.contracts.errors import BadInput
from driftseal.rows.vectors import with_extractor
from tests.support.results import agree

DIMENSIONS = {"query": 16, "context": 24, "answer": 8}
ROLES = {"embedding": ["query", "context"], "output_embedding": "answer"}


def responses(rows, seed, moved=None):
    """Simulated. A fifth of the `moved` embedding's vectors turn in a new direction."""
    random = np.random.default_rng(seed)
    table = {"id": [f"r{at}" for at in range(rows)]}
    for name, dimensions in DIMENSIONS.items():
        vectors = random.normal(2, 1, (rows, dimensions))
        if name == moved:
            vectors[: rows // 5, : dimensions // 2] *= -1
        table[name] = with_extractor(vectors, f"{name}/1")
    return table


@pytest.fixture(scope="module")
def baseline():
    return driftseal.fit(responses(400, 0), id="id", **ROLES)


def test_each_has_its_own_extractor_and_all_share_one_alpha(baseline):
    named = baseline.policy.embeddings.named
    sections = [section for each in named.values() for section in each.checks.values()]
    assert sum(sum(section.alphas.values()) for section in sections) <= 0.01
    assert (named["context"].ood.dimensions, named["context"].ood.extractor) == (24, "context/1")
    assert baseline.check(responses(200, 1)).finding_status == "NO_FINDING"


@pytest.mark.parametrize(
    ("moved", "shift"), [("context", "covariate_shift"), ("answer", "output_shift")]
)
def test_the_one_that_moved_is_named_and_its_role_gives_the_kind_of_shift(baseline, moved, shift):
    report = baseline.check(responses(200, 1, moved))
    result = report.result("embeddings")
    assert (result["finding_features"], result["shift"]) == ([moved], shift)
    cause = report.causes[0]
    assert cause["feature"] == moved
    assert cause["summary"].startswith(f"{moved}: About ")
    assert all(int(row_id[1:]) < 40 for row_id in cause["examples"])


def test_a_foreign_or_absent_one_is_unknown_and_hides_no_other(baseline):
    live = responses(200, 1, "answer")
    live["query"] = with_extractor(np.ones((200, 16)), "query/2")
    del live["context"]
    result = baseline.check(live).result("embeddings")
    assert (result["finding_status"], result["finding_features"]) == ("UNKNOWN", ["answer"])
    assert result["shift"] == "unexplained_output_shift"
    assert "query: 200 vectors came from the extractor 'query/2'" in result["reason"]
    assert "context: " in result["reason"]


def test_replay_allows_rounding_in_a_part_and_nothing_more(baseline):
    stored = baseline.check(responses(200, 1, "query")).result("embeddings")
    replayed = json.loads(json.dumps(stored))
    replayed["named"]["query"]["ood"]["threshold"] += 0.00005
    assert agree(stored, replayed)
    assert not agree(stored | {"effect": 0.001}, replayed)
    assert not agree(stored | {"finding_features": []}, replayed)
    replayed["named"]["query"]["ood"]["threshold"] += 0.1
    assert not agree(stored, replayed)


@pytest.mark.parametrize(
    ("roles", "cause"),
    [
        ({"embedding": ["query", "query"]}, "'query' is given twice"),
        ({"embedding": ["query", "nothing"]}, "nothing"),
        ({"embedding": ["query", "id"]}, "id: the embedding column holds no vectors"),
        ({"embedding": list("abcdefghi")}, "takes 8 embeddings, not 9"),
    ],
)
def test_bad_names_are_refused(roles, cause):
    with pytest.raises(BadInput, match=cause):
        driftseal.fit(responses(60, 0), **roles)


def test_a_second_embedding_option_adds_to_the_first(tmp_path):
    files = [str(tmp_path / name) for name in ("reference.parquet", "live.parquet")]
    pq.write_table(pa.table(responses(400, 0)), files[0])
    pq.write_table(pa.table(responses(200, 1, "query")), files[1])
    options = ["--embedding", "query", "--embedding", "context", "--output-embedding", "answer"]
    done = CliRunner().invoke(main, ["check", *files, *options, "--json"])
    assert done.exit_code == 1, done.output
    [result] = [each for each in json.loads(done.stdout)["results"] if each["finding_features"]]
    assert result["finding_features"] == ["query"]
    assert result["named"].keys() == DIMENSIONS.keys()
