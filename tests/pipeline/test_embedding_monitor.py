"""Vectors from a producer, through the services, to cases."""

import numpy as np

import driftseal
from driftseal.rows.vectors import with_extractor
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
    offline = driftseal.fit(reference, policy).check(hours[1])
    assert agree(drifted["embedding"], offline.result("embedding"))
    assert foreign["embedding"]["finding_status"] == foreign["ood"]["finding_status"] == "UNKNOWN"
    assert "'mini/2'" in foreign["embedding"]["reason"]
