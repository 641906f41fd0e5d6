"""Vectors from a producer, through the services, to cases."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import driftseal
from driftseal.rows.vectors import with_extractor
from tests.checks.test_named_embeddings import DIMENSIONS, responses
from tests.support.results import agree
from tests.support.samples import HOUR, MONITOR, START, window_rules


def test_the_services_flag_new_responses_and_refuse_another_extractor(any_site):
    site = any_site
    rows = np.random.default_rng(0).normal(2, 1, (700, 16)).astype(np.float32)
    reference = {"embedding": with_extractor(rows[:400], "mini/1")}
    hours = rows[400:].reshape(3, 100, 16)
    hours[1, :20, :8] *= -1
    hours[1, 99] = np.nan
    policy = driftseal.fit(reference).policy.model_dump(mode="json", exclude_none=True)
    policy |= {"monitor": MONITOR, "window": window_rules()}
    site.publish(reference, policy)
    with (
        site.producer(MONITOR, extractor="mini/1") as first,
        site.producer(MONITOR, extractor="mini/2") as second,
    ):
        for hour, producer in enumerate((first, first, second)):
            for at, vector in enumerate(hours[hour]):
                time = (START + hour * HOUR) / 1e6 + at
                producer.observe(embedding=vector, id=f"{hour}-{at}", time=time)
        first.flush()
        second.flush()
    with site.threads():
        site.settled(MONITOR, 300)

    manifests = sorted(
        site.manifests(MONITOR), key=lambda manifest: (manifest.window.start, manifest.sequence)
    )
    newest = {manifest.window.start: manifest.sequence for manifest in manifests}
    clean, drifted, foreign = (
        {r["check"]: r for r in site.results(MONITOR, at)} for at in newest.values()
    )
    assert {result["finding_status"] for result in clean.values()} == {"NO_FINDING"}
    assert {row["id"] for row in drifted["ood"]["flagged"]} >= {f"1-{at}" for at in range(20)}
    assert drifted["embedding"]["shift"] == "covariate_shift"
    assert drifted["embedding"]["vectors"]["not_finite"] == 1
    live = {"id": [f"1-{at}" for at in range(100)], "embedding": hours[1]}
    offline = driftseal.fit(reference, policy | {"columns": {"id": "id"}}).check(live)
    assert agree(drifted["embedding"], offline.result("embedding"))
    assert foreign["embedding"]["finding_status"] == foreign["ood"]["finding_status"] == "UNKNOWN"
    assert "'mini/2'" in foreign["embedding"]["reason"]


def test_named_embeddings_reach_a_case_replay_and_renew(site, tmp_path):
    reference, policy = tmp_path / "reference.parquet", tmp_path / "policy.toml"
    pq.write_table(pa.table(responses(400, 0)), reference)
    roles = ["--embedding", "query", "--embedding", "context", "--output-embedding", "answer"]
    init = ["policy", "init", "--monitor", MONITOR, "--force", "--to", policy]
    site.json(*init, reference, *roles, "--id", "id", "--window", "1h", "--clock", "event")
    site.json("policy", "publish", policy)
    with site.producer(MONITOR, extractor={name: f"{name}/1" for name in DIMENSIONS}) as producer:
        for hour in range(3):
            for at, row in enumerate(pa.table(responses(100, hour + 1, "answer")).to_pylist()):
                vectors = {name: np.frombuffer(row[name]["vector"], "<f4") for name in DIMENSIONS}
                time = (START + hour * HOUR) / 1e6 + at
                producer.observe(
                    embeddings=vectors | {"secret": [1.0]}, id=f"{hour}-{at}", time=time
                )
    with site.threads():
        site.settled(MONITOR, 300)

    [case] = [case for case in site.json("cases", "--all") if case["check"] == "embeddings"]
    assert case["features"] == ["answer"]
    [result] = [each for each in site.results(MONITOR, 0) if each["check"] == "embeddings"]
    assert (result["control_status"], result["shift"]) == ("PASS", "output_shift")
    assert all(int(row_id[2:]) < 20 for row_id in result["causes"][0]["examples"])
    stored = list(site.settings.home.rglob("rows/*.parquet"))
    assert stored
    assert not any("secret" in str(pq.read_schema(file)) for file in stored)
    assert site.json("replay")["ok"]

    site.json(*init, "--from-windows", "--since", "2000-01-01")
    site.json("policy", "publish", policy)
    renewed = site.json("policy", "show", MONITOR)["policy"]["embeddings"]["named"]["answer"]
    assert (renewed["role"], renewed["ood"]["extractor"]) == ("output", "answer/1")
