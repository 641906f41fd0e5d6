"""False alarms and found faults, on simulated tables with the column shapes of real ones.

Each table has one column of the shape under test beside an ordinary number. A suggested policy
judges a second sample of it, and then a third with a gross fault in that column.
"""

import json
import sys
from collections import Counter

import numpy as np
import pandas as pd
from scipy.stats import binom

import driftseal

ALPHA = 0.01

# A shape takes the generator, and gives a function from row numbers and "is it faulty" to a column.


def flag(random):
    rate = random.uniform(0.03, 0.5)
    kind = random.choice(["bool", "int8", "float"])
    return lambda rows, faulty: (
        random.random(len(rows)) < (1 - rate / 2 if faulty else rate)
    ).astype(kind)


def count(random):
    mean = np.exp(random.uniform(-1, 5))
    return lambda rows, faulty: random.poisson(mean * (4 if faulty else 1), len(rows))


def sparse_amount(random):
    rate = random.uniform(0.03, 0.2)

    def draw(rows, faulty):
        amounts = random.lognormal(3, 1, len(rows)).round(2) * (60 if faulty else 1)
        return amounts * (random.random(len(rows)) < rate)

    return draw


def code(random):
    codes = random.choice(np.arange(100, 999), random.integers(4, 200), replace=False)
    shares = random.dirichlet(np.ones(len(codes)))
    spelling = random.choice(["{}", "{:05}", "A-{}"])

    def draw(rows, faulty):
        drawn = random.choice(codes, len(rows), p=shares)
        if faulty:
            drawn[::2] = 1_000
        return [spelling.format(each) for each in drawn]

    return draw


def zipf(random):
    values = int(np.exp(random.uniform(np.log(20), np.log(50_000))))
    weights = np.arange(1, values + 1) ** -random.uniform(0.7, 1.6)

    def draw(rows, faulty):
        drawn = random.choice(values, len(rows), p=weights / weights.sum())
        return [f"{'other' if faulty else 'brand'} {each:x}" for each in drawn]

    return draw


def key(random):
    step = int(random.integers(1, 5))
    spelling = random.choice(["number", "text", "random"])

    def draw(rows, _):
        if spelling == "random":
            return [random.bytes(16).hex() for _ in rows]
        keys = 500_000 + rows * step + random.integers(step, size=len(rows))
        return keys if spelling == "number" else [f"INV-{each}" for each in keys]

    return draw


def date_text(random):
    spelling = random.choice(
        ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%SZ", "%d %b %Y", "%Y/%m/%d %H:%M", "%Y%m%d"]
    )
    step = int(random.integers(300, 3_000))
    return lambda rows, _: (
        pd.to_datetime(1_700_000_000 + rows * step, unit="s").strftime(str(spelling)).to_list()
    )


def duration_text(random):
    spelling = random.choice(
        ["{h:02}:{m:02}:{s:02}", "PT{h}H{m}M{s}S", "0 days {h:02}:{m:02}:{s:02}", "{total}s"]
    )

    def draw(rows, faulty):
        totals = random.gamma(3, 600 if faulty else 100, len(rows)).astype(int)
        return [spelling.format(h=t // 3_600, m=t // 60 % 60, s=t % 60, total=t) for t in totals]

    return draw


def nested(random):
    form = random.choice(["struct", "deep", "json", "list"])

    def cell(age):
        if form == "list":
            return [age, random.normal()]
        fields = {"user": {"age": age}} if form == "deep" else {"age": age, "plan": "pro"}
        return json.dumps(fields) if form == "json" else fields

    return lambda rows, faulty: list(
        map(cell, random.normal(70 if faulty else 40, 10, len(rows)).round(1))
    )


def counting_index(random):
    step = int(random.integers(1, 4))
    return lambda rows, _: pd.Index(rows * step, name=None if step == 1 else "row")


def category_index(random):
    stores = [f"store {number}" for number in range(random.integers(3, 30))]
    return lambda rows, faulty: pd.Index(
        random.choice(stores[:1] if faulty else stores, len(rows)), name="store"
    )


INFORMATIVE = [flag, count, sparse_amount, code, zipf, duration_text, nested, category_index]
SHAPES = [*INFORMATIVE, key, date_text, counting_index]


def trial(shape, seed):
    """Whether a like sample was not clean, and whether the fault was found."""
    random = np.random.default_rng([seed, SHAPES.index(shape)])
    draw = shape(random)
    reference_rows, live_rows = random.integers(1_000, 6_000, 2)

    def table(first, size, faulty=False):
        frame = pd.DataFrame({"ordinary": random.normal(size=size)})
        column = draw(np.arange(first, first + size), faulty)
        return (
            frame.set_index(column)
            if isinstance(column, pd.Index)
            else frame.assign(subject=column)
        )

    baseline = driftseal.fit(table(0, reference_rows), alpha=ALPHA)
    alarmed = baseline.check(table(reference_rows, live_rows)).finding_status != "NO_FINDING"
    faulty = baseline.check(table(reference_rows, live_rows, faulty=True))
    return alarmed, faulty.finding_status == "FINDING"


def measure(shape, tables, first_seed=0):
    totals = Counter()
    for seed in range(first_seed, first_seed + tables):
        alarmed, found = trial(shape, seed)
        totals.update(alarms=alarmed, found=found)
    holds = totals["alarms"] <= binom.ppf(0.999, tables, ALPHA)
    if shape in INFORMATIVE:
        holds &= totals["found"] >= 0.95 * tables
    else:
        totals.pop("found")
    return {"shape": shape.__name__, "tables": tables, **totals, "holds": bool(holds)}


if __name__ == "__main__":
    rows = [measure(shape, -(-1_000 // len(SHAPES)), first_seed=1_000) for shape in SHAPES]
    print(*map(json.dumps, rows), sep="\n")
    sys.exit(not all(row["holds"] for row in rows))
