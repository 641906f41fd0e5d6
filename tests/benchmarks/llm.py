"""False alarms and detection on a real model's output, from `observe_llm` to signed results, on
Kafka and Postgres.

It takes the folder that `llm_pools.py` filled. Every response carries the same binding, whatever
produced it.
"""

import json
import sys
from collections import Counter
from pathlib import Path

import numpy as np

from driftseal import fit, read_llm
from driftseal.checks.result import finding_status
from driftseal.contracts.time import SECOND
from driftseal.files.reference import read_reference
from driftseal.suggest import Options, suggest
from tests.benchmarks.traffic import servers
from tests.support.llm import REQUEST, chat
from tests.support.machine import CACHE
from tests.support.samples import HOUR, START

BASELINE, WINDOW, WINDOWS, SPLITS = 1_500, 300, 100, 1_000
DECLARED = {
    "provider": "transformers",
    "tokenizer": "gpt2",
    "api_version": "1",
    "logprobs_mode": "post_temperature",
}


def through_the_pipeline(site, monitor, reference, pool):
    random = np.random.default_rng(0)
    options = Options(monitor, "1h", "event", columns={"logprobs": "logprobs"})
    site.publish(reference, suggest(read_reference(reference), options).policy)
    with site.producer(monitor, binding=DECLARED) as producer:
        for hour in range(WINDOWS):
            for at in random.choice(len(pool), WINDOW, replace=False):
                producer.observe_llm(pool[at], REQUEST, time=(START + hour * HOUR) / SECOND)
        producer.flush(None)
    verdicts = [site.verdict(monitor, sequence).results for sequence in range(WINDOWS)]
    results = [result for results in verdicts for result in results if result["check"] == "topk"]
    assert [result["live"]["responses"] for result in results] == [WINDOW] * WINDOWS
    effect = float(np.median([result["effect"] for result in results]))
    return {"pool": len(pool), "median_ks_distance": round(effect, 3)} | Counter(
        map(finding_status, ([r] for r in results))
    )


def false_alarms_over_baselines(responses, policy):
    """One baseline may be lucky, so each trial draws its own."""
    table, alarms, random = read_llm(responses, REQUEST, **DECLARED), 0, np.random.default_rng(0)
    for _ in range(SPLITS):
        order = random.permutation(len(table))
        report = fit(table.take(order[:BASELINE]), policy).check(table.take(order[-WINDOW:]))
        alarms += report.result("topk")["finding_status"] != "NO_FINDING"
    return {"trials": SPLITS, "alarms": alarms}


def main(folder):
    pools = {
        path.stem: [chat(p, "distilgpt2") for p in np.load(path).tolist()]
        for path in sorted(folder.glob("*.npy"))
    }
    if "unchanged" not in pools:
        sys.exit(f"{folder} has no pools: fill it with tests/benchmarks/llm_pools.py")
    ordinary = pools["unchanged"]
    reference, pools["unchanged"] = (
        read_llm(ordinary[:BASELINE], REQUEST, **DECLARED),
        ordinary[BASELINE:],
    )
    policy = fit(reference, logprobs="logprobs").policy
    figures = {
        "alpha": policy.topk.alpha,
        "fresh_baselines": false_alarms_over_baselines(ordinary, policy),
    }
    with servers() as new_site, (site := new_site()).threads():
        for name, pool in pools.items():
            figures[name] = through_the_pipeline(site, f"llm/{name}", reference, pool)
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else CACHE / "llm-pools")
