"""The same odd rows through every way in give the same results."""

import csv
import json
import random

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import driftseal
from tests.support.gateway import gateway_of
from tests.support.samples import MONITOR, payments, policy, window_rules

ROWS = 120
NUMBERS = [
    "1.5",
    " 2 ",
    "-0",
    "1e3",
    "1_0",
    "",
    None,
    "NaN",
    "N/A",
    "null",
    "inf",
    "abc",
    "true",
    "007",
    "+4",
    "12%",
]
CATEGORIES = [
    "eu",
    " us",
    "EU",
    "",
    None,
    "N/A",
    "nan",
    "7",
    "7.0",
    "true",
    "Zu\u0308rich",
    "Zürich",
    'a,"b"',
]
LABELS = ["approve", "deny ", "", None, "1", "abstain", "maybe"]
TIMES = [
    "20260304",
    "2026-03-04",
    "2026-03-04T00:10:00Z",
    "2026-03-04 01:20+01:00",
    "1772582400",
    "1772582400000",
]
TYPED = {
    "amount": [0.5, -3.0, 1e300, None],
    "region": [7, 8, None],
    "decision": [True, False, None],
    "at": [20260304],
}


def odd_rows(seed):
    """Each column is all text, as files hold it, or all of one other type."""
    draw = random.Random(seed)
    cells = {"amount": NUMBERS, "region": CATEGORIES, "decision": LABELS, "at": TIMES}
    cells = {name: TYPED[name] if draw.random() < 0.3 else odd for name, odd in cells.items()}
    names = {
        "amount": draw.choice(["amount", "Amount"]),
        "region": draw.choice(["region", " REGION"]),
    }
    return [
        {names.get(name, name): draw.choice(odd) for name, odd in cells.items()}
        for _ in range(ROWS)
    ]


def write_csv(rows, path):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


FILES = {
    "csv": write_csv,
    "jsonl": lambda rows, path: path.write_text("".join(json.dumps(row) + "\n" for row in rows)),
    "parquet": lambda rows, path: pq.write_table(pa.Table.from_pylist(rows), path),
}
FRAMES = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "dicts": list}


def content(way):
    own = policy(monitor=f"fraud/{way}")
    own["input"]["categories"]["region"] += ["7", "Zürich", "true"]
    return own


def figures(results):
    kept = ("finding_status", "feature_results", "charts", "live_count", "effects")
    return {
        r["check"]: {key: r.get(key) for key in kept}
        for r in results
        if r["check"] not in ("coverage", "breaks")  # which `check` has no run of windows for
    }


def send(site, gateway, way, rows, files):
    monitor = f"fraud/{way}"
    if way in FILES:
        site.json("send", files[way], "--monitor", monitor)
    elif way == "http":
        body = [
            {"id": n, "features": r, "label": r["decision"], "time": r["at"]}
            for n, r in enumerate(rows)
        ]
        body.append({"id": "closes the window", "time": "2026-03-05"})
        assert gateway.post(f"/v1/envelopes/{monitor}", json=body).json()["refused"] == []
    else:
        with site.producer(monitor) as producer:
            if way in FRAMES:
                producer.observe_batch(FRAMES[way](rows))
            for row in rows if way == "observe" else ():
                producer.observe(row, label=row["decision"], time=row["at"])


@pytest.mark.parametrize("seed", range(6))
def test_every_way_in_reads_a_row_alike(site, tmp_path, seed):
    rows = odd_rows(seed)
    files = {name: tmp_path / f"live.{name}" for name in FILES}
    for name, path in files.items():
        FILES[name](rows, path)
    baseline = driftseal.fit(payments(300), content("offline"))
    tables = files | {name: make(rows) for name, make in FRAMES.items()}
    found = {
        f"check {way}": figures(baseline.check(table).results) for way, table in tables.items()
    }

    ways = [*FILES, *FRAMES, "observe", "http"]
    for way in ways:
        site.publish(payments(300), content(way))
    with gateway_of(site) as gateway, site.threads():
        for way in ways:
            send(site, gateway, way, rows, files)
        for way in ways:
            verdict = site.verdict(f"fraud/{way}", 0)
            assert verdict.window.start.isoformat() == "2026-03-04T00:00:00+00:00", way
            found[way] = figures(site.results(f"fraud/{way}", 0))
    for way, own in found.items():
        assert own == found["check parquet"], way


PROBABILITY_FORMS = {
    "list": lambda p: [1 - p, p],
    "number": lambda p: p,
    "dict": lambda p: {"yes": p, "no": 1 - p},
}


def scored_rows(seed, form):
    """With a list of objects, tags and an email, of which only parts are watched."""
    draw = random.Random(seed)
    return [
        {
            "p": PROBABILITY_FORMS[form](draw.randrange(64) / 64),
            "items": [{"price": draw.randrange(999) / 8} for _ in range(draw.randrange(1, 4))],
            "tags": [f"tag{draw.randrange(60)}" for _ in range(2)],
            "email": f"user{draw.randrange(10**9)}@example.com" if number % 9 else None,
            "at": "2026-03-04T00:10:00Z",
        }
        for number in range(ROWS)
    ]


@pytest.mark.parametrize("form", ["number", "dict"])
def test_every_table_reads_probabilities_and_parts_alike(tmp_path, form):
    baseline = driftseal.fit(scored_rows(0, "list"), probabilities="p", exclude=["at"])
    features = baseline.policy.input
    watched = {*features.numeric_features, *features.categorical_features}
    assert {"items.each:price.mean", "tags.sample", "email.present"} <= watched

    expected = figures(baseline.check(scored_rows(1, "list")).results)
    rows = scored_rows(1, form)
    tables = {name: make(rows) for name, make in FRAMES.items()}
    for name, write in FILES.items():
        tables[name] = tmp_path / f"live.{name}"
        write(rows, tables[name])
    for way, table in tables.items():
        assert figures(baseline.check(table).results) == expected, way


@pytest.mark.parametrize("way", ["observe", "http"])
@pytest.mark.parametrize("form", ["number", "dict"])
def test_single_responses_read_probabilities_and_parts_as_a_table_does(site, form, way):
    reference = scored_rows(0, "list")
    suggested = driftseal.fit(reference, probabilities="p", exclude=["at"]).policy
    own = suggested.model_dump(mode="json", exclude_none=True)
    own |= {"monitor": MONITOR, "window": window_rules()}
    expected = figures(driftseal.fit(reference, own).check(scored_rows(1, "list")).results)
    site.publish(reference, own)

    responses = [
        {"id": number, "features": row, "probabilities": row["p"], "time": row["at"]}
        for number, row in enumerate(scored_rows(1, form))
    ]
    with gateway_of(site) as gateway, site.threads():
        if way == "http":
            responses.append({"id": "closes the window", "time": "2026-03-05"})
            assert gateway.post(f"/v1/envelopes/{MONITOR}", json=responses).json()["refused"] == []
        else:
            with site.producer(MONITOR) as producer:
                for response in responses:
                    producer.observe(**response)
        site.verdict(MONITOR, 0)
        assert figures(site.results(MONITOR, 0)) == expected
