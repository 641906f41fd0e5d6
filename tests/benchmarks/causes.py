"""How well findings are explained, on the public census and flights with faults put in.

The models are gradient-boosted trees, trained on the true labels. Windows are dealt at random,
except under `in_order`. Name some parts to run only those.
"""

import json
import sys
from collections import defaultdict
from functools import cache

import lightgbm
import numpy as np
import pandas as pd
from scipy.stats import ks_2samp, spearmanr

import driftseal
from tests.support.machine import shared

REFERENCE = 15_000
WINDOW = 2_000
NUMBER_FAULTS = {
    "shift": lambda x, sd, size, random: x + size * sd,
    "scale": lambda x, sd, size, random: x * (1 + 3 * size),
    "noise": lambda x, sd, size, random: x + random.normal(0, size * sd, len(x)),
    "stuck": lambda x, sd, size, random: x * 0 + x.median(),
    "missing": lambda x, sd, size, random: x * np.nan,
}


class Traffic:
    """A table, a real model of one of its columns, and a baseline of the model's answers."""

    def __init__(self, features, labels):
        self.random = np.random.default_rng(0)
        order = self.random.permutation(len(features))
        features = features.iloc[order].reset_index(drop=True)
        self.numbers = list(features.select_dtypes("number"))
        self.texts = [name for name in features if name not in self.numbers]
        self.kinds = {name: pd.Index(features[name].unique()) for name in self.texts}
        self.spreads = features[self.numbers].std()
        settings = {"objective": "binary", "num_threads": 1, "verbosity": -1}
        training = lightgbm.Dataset(
            self._matrix(features[:25_000]),
            labels.iloc[order[:25_000]].to_numpy(),
            categorical_feature=list(range(len(self.texts))),
        )
        self.model = lightgbm.train(settings, training, 100)
        reference = self.scored(features[25_000 : 25_000 + REFERENCE])
        self.baseline = driftseal.fit(reference, score="score")
        self.rest = features[25_000 + REFERENCE :]

    def _matrix(self, rows):
        codes = [self.kinds[name].get_indexer(rows[name]) for name in self.texts]
        return np.column_stack([*codes, rows[self.numbers].to_numpy()])

    def scored(self, rows):
        return rows.assign(score=self.model.predict(self._matrix(rows), num_threads=1))

    def window(self):
        return self.rest.sample(WINDOW, random_state=self.random).reset_index(drop=True)

    def broken(self, rows, column, hit, fault, size):
        if column in self.texts:
            after = "unknown" if fault == "missing" else self.random.choice(rows[column].unique())
        else:
            after = NUMBER_FAULTS[fault](rows[column], self.spreads[column], size, self.random)
        return rows.assign(**{column: rows[column].mask(hit, after)})

    def some_slice(self, rows, but):
        """One category or two, with 3% to 10% of the rows."""
        names = [name for name in self.texts if name != but]
        while True:
            columns = list(self.random.choice(names, self.random.integers(1, 3), replace=False))
            hit = rows_in(rows, rows[columns].iloc[self.random.integers(len(rows))].to_dict())
            if 0.03 <= hit.mean() <= 0.1:
                return hit


def flights_table():
    table = pd.read_parquet(shared("data/tabular/flights/flights.parquet")).dropna()
    return table.astype({"distance": float, "carrier": str, "origin": str, "dest": str})


@cache
def traffic(name):
    if name == "flights":
        table = flights_table()
        features = table.drop(columns=["ts", "arr_delay"]).assign(hour=table.ts.dt.hour * 1.0)
        return Traffic(features.rename(columns={"hour": "departs"}), table.arr_delay > 15)
    table = pd.read_parquet(shared("data/tabular/employment/employment_MA_reference.parquet"))
    features = table.loc[:, "AGEP":"RAC1P"].astype(str).add("c").astype(object)
    features[["AGEP", "SCHL"]] = table[["AGEP", "SCHL"]].astype(float)
    return Traffic(features, table.employed)


def rows_in(rows, where):
    equal = [rows[name].astype(str) == value for name, value in where.items()]
    return np.all([np.ones(len(rows), bool), *equal], axis=0)


def cause_of(report, feature):
    return next((cause for cause in report.causes if cause["feature"] == feature), None)


def impact(source, drifts=100):
    """Rank correlations with the true change. A drift that has no finding has an impact of 0."""
    random = source.random
    seen = []
    for _ in range(drifts):
        before = source.scored(source.window())
        column = random.choice(source.numbers if random.random() < 0.6 else source.texts)
        hit = random.random(WINDOW) < random.choice([0.2, 0.5, 1])
        fault = random.choice(list(NUMBER_FAULTS))
        after = source.scored(source.broken(before, column, hit, fault, random.uniform(0.2, 2)))
        cause = cause_of(source.baseline.check(after), column)
        moves = after.score - before.score
        distance = ks_2samp(after.score, before.score, method="asymp").statistic
        seen.append([cause["impact"] if cause else 0, moves.abs().mean(), distance])
    by_row, by_distribution = spearmanr(seen).statistic[0, 1:].round(2).tolist()
    return {"with each row's move": by_row, "with the KS distance": by_distribution}


def slices(source, faults=60):
    """Gross faults in one slice, and the same faults in a random share of all rows."""
    random = source.random
    seen = defaultdict(list)
    for turn in range(faults):
        rows = source.window()
        column = random.choice(source.numbers)
        fault = list(NUMBER_FAULTS)[turn % len(NUMBER_FAULTS)]
        hit = source.some_slice(rows, column)
        report = source.baseline.check(source.scored(source.broken(rows, column, hit, fault, 2)))
        cause = cause_of(report, column)
        named = rows_in(rows, cause["slice"]) if cause else ~hit
        seen["found"].append(bool(cause))
        seen["named"].append((named & hit).sum() >= 0.7 * (named | hit).sum())
        anywhere = random.random(WINDOW) < random.choice([0.2, 1])
        broken = source.broken(rows, column, anywhere, fault, random.uniform(0.2, 2))
        causes = source.baseline.check(source.scored(broken)).causes
        seen["named when there is none"] += [bool(cause["slice"]) for cause in causes]
        seen["model blamed for its inputs"].append(
            any("points at the model" in cause["summary"] for cause in causes)
        )
        seen["false findings"].append(bool(source.baseline.check(source.scored(rows)).causes))
    return means(seen)


def examples(source, faults=10):
    """The share of the first ten examples that were changed, when a tenth of the rows were."""
    random = source.random
    seen = defaultdict(list)
    for _ in range(faults):
        rows = source.window()
        hit = random.random(WINDOW) < 0.1
        scored = source.scored(rows)
        windows = {}
        for fault in NUMBER_FAULTS:
            column = random.choice(source.numbers)
            windows[fault] = column, source.scored(source.broken(rows, column, hit, fault, 3))
        for fault, scores in (("inverted score", 1 - scored.score), ("score 0.5", 0.5)):
            windows[fault] = "score", scored.assign(score=scored.score.mask(hit, scores))
        for fault, (column, window) in windows.items():
            cause = cause_of(source.baseline.check(window), column)
            if cause:
                seen[fault].append(hit[cause["examples"]].mean())
    return means(seen)


def revisions(source, windows=40):
    """A tenth of the rows go to a canary with inverted scores, or to the same model."""
    random = source.random
    seen = defaultdict(list)
    for _ in range(windows):
        rows = source.scored(source.window())
        hit = random.random(WINDOW) < 0.1
        inverted = rows.assign(score=rows.score.mask(hit, 1 - rows.score))
        ranks = rows[random.choice([*source.numbers, "score"])].rank(pct=True).to_numpy()
        routes = {
            "inverted": (inverted, hit),
            "the same model, sent high values": (rows, random.random(WINDOW) < 0.4 * ranks**3),
            "the same model, sent one slice": (rows, source.some_slice(rows, None)),
        }
        for name, (window, is_canary) in routes.items():
            revision = np.where(is_canary, "canary", "stable")
            result = source.baseline.check(window.assign(model_revision=revision)).result("output")
            seen[name].append("model_revision=canary" in result["finding_features"])
    return means(seen)


def in_order(reference_days=30, days=60):
    """The flights day by day, against the month before: what the search inside slices adds."""
    table = flights_table()
    table = table[table.ts >= "2013-03-01"]
    day = (table.ts - table.ts.min().normalize()).dt.days
    baseline = driftseal.fit(table[day < reference_days], time="ts", window="1d")
    seen = defaultdict(list)
    for number in range(reference_days, reference_days + days):
        rows = table[day == number]
        figures = baseline.check(rows).result("input")["feature_results"]
        seen["untouched days with a finding in a slice"].append(
            any("slice" in each.get("failed_tests", ()) for each in figures)
        )
        late = rows.assign(dep_delay=rows.dep_delay + 60 * (rows.carrier == "AA"))
        cause = cause_of(baseline.check(late), "dep_delay")
        seen["one carrier an hour late: found"].append(bool(cause))
        seen["and named"].append(bool(cause) and cause["slice"] == {"carrier": "AA"})
    return means(seen)


def means(seen):
    return {name: round(float(np.mean(values)), 2) for name, values in seen.items()}


if __name__ == "__main__":
    parts = {part.__name__: part for part in (impact, slices, examples, revisions)}
    for part in sys.argv[1:] or [*parts, "in_order"]:
        if part == "in_order":
            print(part, json.dumps(in_order()))
            continue
        for table in ("census", "flights"):
            print(part, table, json.dumps(parts[part](traffic(table))), flush=True)
