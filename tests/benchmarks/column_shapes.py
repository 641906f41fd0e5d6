"""False alarms and found faults, on simulated tables with the column shapes of real ones.

Each table has one column of the shape under test beside an ordinary number. A suggested policy
judges a second sample of it, and then a third with a gross fault in that column.
"""

import json
import math
import sys
from collections import Counter

import numpy as np
import pandas as pd
from scipy.stats import binom

import driftseal

ALPHA = 0.01

# A shape takes the random generator, and returns a function that draws a column from the rows'
# numbers and whether it is faulty. A shape that needs a name of its own returns a named Series.


def flag(random):
    rate = random.uniform(0.03, 0.5)
    kind = random.choice(["bool", "int8", "float"])

    def draw(rows, faulty):
        share = 1 - rate / 2 if faulty else rate
        return (random.random(len(rows)) < share).astype(kind)

    return draw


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
    """Half of these have a long tail: more categories than a policy lists, and none common."""
    if random.random() < 0.5:
        values = int(random.integers(1_500, 5_000))
        exponent = random.uniform(0, 0.4)
    else:
        values = int(np.exp(random.uniform(np.log(20), np.log(50_000))))
        exponent = random.uniform(0.7, 1.6)
    weights = np.arange(1, values + 1) ** -exponent

    def draw(rows, faulty):
        drawn = random.choice(values, len(rows), p=weights / weights.sum())
        word = "other" if faulty else "brand"
        return [f"{word} {each:x}" for each in drawn]

    return draw


def key(random):
    lines = int(random.integers(1, 5))  # rows that share a key
    step = int(random.integers(1, 5))
    spelling = random.choice(["number", "text", "random"], p=[0.4, 0.4, 0.2])

    def draw(rows, _):
        if spelling == "random":
            return [random.bytes(16).hex() for _ in rows]
        keys = 500_000 + rows // lines * step + random.integers(step, size=len(rows))
        return keys if spelling == "number" else [f"INV-{each}" for each in keys]

    return draw


def formatted(seconds, spelling):
    return pd.to_datetime(1_700_000_000 + seconds, unit="s").strftime(str(spelling)).to_list()


def date_text(random):
    spelling = random.choice(
        ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%SZ", "%d %b %Y", "%Y/%m/%d %H:%M", "%Y%m%d"]
    )
    step = int(random.integers(300, 3_000))
    return lambda rows, _: formatted(rows * step, spelling)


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

    def draw(rows, faulty):
        ages = random.normal(70 if faulty else 40, 10, len(rows))
        return [cell(age) for age in ages.round(1)]

    return draw


def counting_index(random):
    step = int(random.integers(1, 4))
    return lambda rows, _: pd.Index(rows * step, name=None if step == 1 else "row")


def category_index(random):
    stores = [f"store {number}" for number in range(random.integers(3, 30))]

    def draw(rows, faulty):
        return pd.Index(random.choice(stores[:1] if faulty else stores, len(rows)), name="store")

    return draw


def misleading_columns(random, size, faulty):
    """Informative columns whose names or spellings recall a date, an id or a time."""
    scale = 60 if faulty else 1
    married = 0.3 if faulty else 0.93
    flags = (random.random(size) < (0.9 if faulty else 0.05)).astype(int)
    departments = ["Marketing"] if faulty else ["Marketing", "Decor", "Novel"]
    codes = ["200101", "200102"] if faulty else ["200101", "200102", "200103", "200204"]
    return {
        "status": random.choice(["Married", "Separated"], size, p=[married, 1 - married]),
        "plan": ["yearly" if faulty else "monthly"] * size,
        "level": ["senior" if faulty else "junior"] * size,
        "department": np.sort(random.choice(departments, size)),
        "same_day": flags,
        "returned_within_week": flags,
        "claims_per_year": random.poisson(0.1 * scale, size),
        "product_code": random.choice(codes, size).tolist(),
        "price_index": random.normal(1_500 if faulty else 1_000, 20, size).round(),
        "tokens_number": random.lognormal(8, 1, size).round() * scale,
        "Turkey": random.integers(10**6, size=size) * scale,
        "price": random.choice([199_901, 200_005, 205_010], size) * scale,
        "response_time_ns": random.normal(1.5e9, 1e8, size).round() * scale,
    }


def hard_key_columns(random, rows, lines):
    """Keys and dates that no two samples share. `lines` rows have each batch's number."""
    size = len(rows)
    is_later = int(rows[0] > 0)
    bursts = random.pareto(1.1, size).astype(int) + 1
    return {
        "reference": [f"ORD-2026-{row // 3:06}" for row in rows],
        "token": [f"{10**7 + row // 3:x}" for row in rows],
        "invoice": 10**6 * (1 + is_later) + bursts.cumsum(),
        "InvoiceNo": 536_000 + rows // lines,
        "batch": 1_000 + rows // lines,
        "origin": [f"run-{row // lines}" for row in rows],
        "ds": [20260304 + is_later] * size,
        "created": random.permutation(1.7e9 + rows * 10.5),
        "order_date": 45_000 + rows // 300,
        "billed": formatted(rows * 9_000, "%m/%Y"),
        "when": formatted(rows * 900, "%Y年%m月%d日"),
    }


def attribute_columns(random, size, faulty):
    """Columns of which only the presence is watched."""
    numbers = random.integers(10**9, size=size)
    columns = {
        "email": [f"user{number}@example.com" for number in numbers],
        "url": [f"https://example.com/{number}" for number in numbers],
        "birth_date": pd.to_datetime(numbers, unit="s"),
        "customer_id": numbers % 1_000,
    }
    return dict.fromkeys(columns, [None] * size) if faulty else columns


def list_columns(random, size, faulty):
    """Lists whose lengths stay the same when their items change."""
    mean = 5 if faulty else 0
    lengths = random.integers(1, 5, size)
    readings = [random.normal(mean, 1, length).tolist() for length in lengths]
    prefix = "new" if faulty else "tag"
    return {
        "readings": readings,
        "items": [[{"price": price} for price in prices] for prices in readings],
        "spectrum": random.normal(mean, 1, (size, 32)).tolist(),
        "tags": [[f"{prefix}{n}" for n in pair] for pair in random.integers(500, size=(size, 2))],
    }


def one_of(random, columns):
    """A shape that always draws the same one of the columns that `columns` makes."""
    choice = int(random.integers(1_000))

    def draw(rows, faulty):
        drawn = columns(rows, faulty)
        name = list(drawn)[choice % len(drawn)]
        return pd.Series(drawn[name], name=name)

    return draw


def misleading_name(random):
    return one_of(random, lambda rows, faulty: misleading_columns(random, len(rows), faulty))


def hard_key(random):
    lines = int(random.integers(40, 201))
    return one_of(random, lambda rows, _: hard_key_columns(random, rows, lines))


def attribute(random):
    return one_of(random, lambda rows, faulty: attribute_columns(random, len(rows), faulty))


def list_items(random):
    return one_of(random, lambda rows, faulty: list_columns(random, len(rows), faulty))


INFORMATIVE = [
    *(flag, count, sparse_amount, code, zipf, duration_text, nested, category_index),
    *(misleading_name, attribute, list_items),
]
SHAPES = [*INFORMATIVE, key, date_text, counting_index, hard_key]


def trial(shape, seed):
    """Whether a like sample was not clean, and whether the fault was found."""
    random = np.random.default_rng([seed, SHAPES.index(shape)])
    draw = shape(random)
    reference_rows, live_rows = random.integers(1_000, 6_000, 2)

    def table(first, size, faulty=False):
        frame = pd.DataFrame({"ordinary": random.normal(size=size)})
        column = draw(np.arange(first, first + size), faulty)
        if isinstance(column, pd.Index):
            return frame.set_index(column)
        frame[getattr(column, "name", "subject")] = column
        return frame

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
    tables = math.ceil(1_000 / len(SHAPES))
    rows = [measure(shape, tables, first_seed=1_000) for shape in SHAPES]
    print(*map(json.dumps, rows), sep="\n")
    sys.exit(not all(row["holds"] for row in rows))
