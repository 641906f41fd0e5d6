"""Real data through separate processes, on Kafka and Postgres."""

import pandas as pd
from sqlalchemy import select

import driftseal
from driftseal.contracts.canonical import canonical_json
from driftseal.infra.database import Database, tables
from driftseal.infra.database.sealed import read_sealed
from driftseal.infra.evidence.documents import Verdict
from tests.support.machine import shared
from tests.support.results import shown, without_ids

MONITOR = "census/employment"


def test_every_row_is_accounted_for_and_judged_as_fit_would(real_site, tmp_path):
    site, folder, policy = real_site, shared("data/tabular/employment"), tmp_path / "census.toml"
    reference, live = (
        folder / f"employment_MA_{part}.parquet" for part in ("reference", "analysis")
    )
    options = "--clock event --output prediction --segment SEX"
    options += " --exclude id --exclude year --exclude employed"
    with site.processes("assembler", "evaluator", "findings"):
        site.json(
            "policy", "init", reference, "--monitor", MONITOR, "--to", policy, *options.split()
        )
        site.json("policy", "publish", policy)
        site.json("send", live, "--monitor", MONITOR, "--rows-per-window", 10_000)
        status = site.settled(MONITOR, 208_892)
    assert (status["stored"], status["windows"], status["completeness"]) == (
        208_892,
        21,
        {"PROVEN": 21},
    )

    with Database.open(site.settings).reading() as connection:
        assert sum(connection.scalars(select(tables.windows.c.stored))) == 208_892
        assert (
            list(connection.scalars(select(tables.results.c.control_status)))
            == ["PASS"] * 21 * (3 * 3 + 1)  # three checks in three segments, and breaks
        )
        keys = connection.execute(select(*tables.verdicts.primary_key)).all()
        stored = [read_sealed(connection, site.archive, Verdict, *key) for key in sorted(keys)]
    baseline, rows = driftseal.fit(reference, policy), pd.read_parquet(live)
    for number, signed in enumerate(stored):
        expected = baseline.check(rows.iloc[number * 10_000 : (number + 1) * 10_000]).results
        results = shown(signed.document.results)
        of_baseline = [without_ids(each) for each in results if each["check"] != "breaks"]
        assert canonical_json(of_baseline) == canonical_json(list(map(without_ids, expected)))
