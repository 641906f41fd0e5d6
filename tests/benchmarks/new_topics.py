"""How often a tenth of 500 texts from held-out topics is found, at the default alpha.

Run as `python -m tests.benchmarks.new_topics [TRIALS] [FILE]`. FILE is an .npz with `vectors` and
their `topics`. By default CLINC150 is embedded with MiniLM, once, into the user's cache folder.
"""

import gzip
import json
import sys
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

import driftseal
from driftseal.producer.extractors import TextExtractor
from tests.support.machine import SHARED

REFERENCE_ROWS, LIVE_ROWS, NEW_ROWS = 2_000, 500, 50
WINDOWS = 4  # of each kind, for each reference
TEXTS_PER_INTENT = 60
CACHE = Path.home() / ".cache/driftseal-tests/clinc150-intents.npz"


def embedded_clinc():
    if not CACHE.exists():
        with gzip.open(SHARED / "data/text/clinc150/data_full.json.gz") as file:
            parts = json.load(file)
        by_intent = defaultdict(list)
        for text, intent in parts["train"] + parts["val"] + parts["test"]:
            by_intent[intent].append(text)
        random = np.random.default_rng(0)
        chosen = [random.permutation(texts)[:TEXTS_PER_INTENT] for texts in by_intent.values()]
        vectors = TextExtractor("Xenova/all-MiniLM-L6-v2")(np.concatenate(chosen).tolist())
        CACHE.parent.mkdir(parents=True, exist_ok=True)
        np.savez(CACHE, vectors=vectors, topics=np.repeat(list(by_intent), TEXTS_PER_INTENT))
    return CACHE


def table(vectors, rows):
    return {"id": [str(row) for row in rows], "embedding": list(vectors[rows])}


def trial(vectors, topics, held_out, random, figures):
    is_new = np.isin(topics, random.choice(np.unique(topics), held_out, replace=False))
    reference, usual = np.split(random.permutation(np.flatnonzero(~is_new)), [REFERENCE_ROWS])
    baseline = driftseal.fit(table(vectors, reference), embedding="embedding", id="id")
    for _ in range(WINDOWS):
        rows = random.choice(usual, LIVE_ROWS, replace=False)
        report = baseline.check(table(vectors, rows))
        figures["false alarms"].append(report.finding_status == "FINDING")
        rows[:NEW_ROWS] = random.choice(np.flatnonzero(is_new), NEW_ROWS, replace=False)
        report = baseline.check(table(vectors, rows))
        figures["found"].append(report.finding_status == "FINDING")
        if not report.causes:
            continue
        examples = list(map(int, report.causes[0]["examples"]))
        figures["new among ten examples"].append(is_new[examples].sum())
        groups = report.result("embedding").get("groups", [])
        figures["groups"].append(len(groups))
        figures["rows in groups"].append(sum(group["rows"] for group in groups))
        for group in groups:
            typical = list(map(int, group["typical"]))
            [(_, commonest)] = Counter(topics[typical]).most_common(1)
            figures["typical requests that are new"].append(is_new[typical].mean())
            figures["typical requests of one topic"].append(commonest / len(typical))


def main(trials=10, file=None, held_out=(3, 5, 10)):
    arrays = np.load(file or embedded_clinc())
    vectors, topics = arrays["vectors"], arrays["topics"]
    random = np.random.default_rng(7)
    means = {}
    for count in held_out:
        figures = defaultdict(list)
        for _ in range(int(trials)):
            trial(vectors, topics, count, random, figures)
        means[count] = {name: round(float(np.mean(each)), 3) for name, each in figures.items()}
    return means


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
