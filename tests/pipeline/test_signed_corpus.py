"""The standard's two verification lists, from envelopes through signed Parquet to JSON."""

import base64
import json

import jsonschema
import pandas as pd
import pytest

import driftseal
from driftseal.contracts.canonical import canonical_json
from driftseal.evaluator import Evaluation
from driftseal.infra.evidence import paths
from driftseal.infra.evidence.documents import Verdict
from driftseal.infra.evidence.signing import payload_of
from tests.support.conformance import INPUT, OUTPUT, assert_conforms, labelled
from tests.support.machine import ROOT
from tests.support.results import shown, without_ids
from tests.support.samples import HOUR, MONITOR, START, policy

CORPORA = {
    "input": (
        INPUT,
        pd.DataFrame(INPUT["reference"]),
        [pd.DataFrame(case["live"]) for case in INPUT["cases"]],
    ),
    "output": (
        OUTPUT,
        labelled(OUTPUT["reference_counts"]),
        [labelled(case["live_counts"]) for case in OUTPUT["cases"]],
    ),
}


def payload(signed):
    return base64.b64decode(json.loads(signed.data)["payload"])


@pytest.mark.parametrize("check", CORPORA)
def test_the_corpus_replays_byte_for_byte(site, check):
    corpus, reference, windows = CORPORA[check]
    content = policy(columns={"output": "label"}, input=None, output=None) | {
        check: corpus["policy"]
    }
    published = site.publish(reference, content)
    with site.producer(MONITOR) as producer:
        for hour, live in enumerate(
            [*windows, reference]
        ):  # the last one closes an empty window before it
            producer.observe_batch(live.assign(at=START + hour * HOUR), time="at")
    with site.threads("assembler", "evaluator"):
        site.verdict(MONITOR, len(windows))

    baseline, evaluation = driftseal.fit(reference, content), Evaluation(site.archive)
    for case, live, manifest in zip(
        corpus["cases"], windows, site.archive.manifests(MONITOR), strict=False
    ):
        stored = site.archive.get(paths.verdict(MONITOR, manifest.document.sequence), Verdict)
        replayed = evaluation.verdict(manifest)
        assert payload_of(replayed) == payload(stored)
        result = next(result for result in shown(replayed.results) if result["check"] == check)
        assert_conforms(result, case)
        expected = baseline.check(live).result(check)
        assert canonical_json(without_ids(result)) == canonical_json(without_ids(expected))

    for signed in (published, manifest, stored):
        schema = json.loads((ROOT / "schemas" / f"{signed.document.kind}.schema.json").read_text())
        jsonschema.validate(json.loads(payload(signed)), schema)
