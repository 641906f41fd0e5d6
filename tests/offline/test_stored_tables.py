"""Files and folders as other tools write them, through `driftseal check`."""

import bz2
import json
import lzma

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.orc
import pytest

import driftseal
from driftseal.files import read


def table(seed, rows=2_000):
    random = np.random.default_rng(seed)
    columns = {
        "x": random.normal(size=rows),
        "city": random.choice(["Zürich", "Köln", "N/A"], rows),
        "temperature °C": random.normal(20, 3, rows).round(1),
    }
    return pd.DataFrame(columns)


@pytest.fixture
def check(site, tmp_path):
    table(0).to_parquet(tmp_path / "reference.parquet")
    return lambda live, *options: site.run(
        "check", tmp_path / "reference.parquet", tmp_path / live, *options
    )


def test_rows_that_are_wholly_null_count_in_a_csv_as_in_parquet(check, tmp_path):
    # Without the category N/A, which could be a finding by itself.
    table(0).replace("N/A", "Bern").to_parquet(tmp_path / "reference.parquet")
    live = table(1, 10_000).replace("N/A", "Bern")
    live.loc[live.sample(frac=0.045, random_state=0).index] = None
    live.to_csv(tmp_path / "live.csv", index=False)
    live.to_parquet(tmp_path / "live.parquet")
    outcomes = [check(name, "--json") for name in ("live.csv", "live.parquet")]
    assert [outcome.exit_code for outcome in outcomes] == [1, 1]
    assert json.loads(outcomes[0].stdout)["results"] == json.loads(outcomes[1].stdout)["results"]


def test_a_csv_with_the_category_na_equals_its_rows_in_memory(tmp_path):
    table(0).to_csv(tmp_path / "rows.csv", index=False)
    assert driftseal.fit(table(0)).check(read(tmp_path / "rows.csv")).finding_status == "NO_FINDING"
    assert driftseal.fit(read(tmp_path / "rows.csv")).check(table(0)).finding_status == "NO_FINDING"


def test_a_column_that_only_a_later_part_has_is_read(tmp_path):
    table(0)[["x"]].to_parquet(tmp_path / "part-0.parquet")
    table(1).to_parquet(tmp_path / "part-1.parquet")
    assert read(tmp_path).names == list(table(0))


def test_a_partition_of_nulls_is_read(tmp_path):
    for region in ("eu", "__HIVE_DEFAULT_PARTITION__"):
        (tmp_path / f"region={region}").mkdir()
        table(0, 300).to_parquet(tmp_path / f"region={region}/part-0.parquet")
    regions = read(tmp_path).column("region").to_pylist()
    assert sorted(regions, key=str) == [None] * 300 + ["eu"] * 300
    assert driftseal.fit(tmp_path).check(tmp_path).finding_status == "NO_FINDING"


def test_a_part_without_a_suffix_is_read_and_any_other_file_is_named(tmp_path, caplog):
    table(0).to_parquet(tmp_path / "part-0.parquet")
    table(1).to_parquet(tmp_path / "000001_0")
    (tmp_path / "README").write_text("Exported in March.")
    assert read(tmp_path).count == 4_000
    assert "README" in caplog.text


@pytest.mark.parametrize("share", [0.25, 0.6])
def test_a_csv_with_many_infinities_equals_its_rows_in_memory(tmp_path, share):
    rows = table(0)
    rows.loc[rows.sample(frac=share, random_state=0).index, "x"] = np.inf
    rows.to_csv(tmp_path / "rows.csv", index=False)
    baseline = driftseal.fit(tmp_path / "rows.csv")
    assert "x" in baseline.policy.input.numeric_features
    assert baseline.check(rows).finding_status == "NO_FINDING"


def test_a_delta_folder_is_refused_by_name(check, tmp_path):
    (tmp_path / "live/_delta_log").mkdir(parents=True)
    (tmp_path / "live/_delta_log/00000000000000000000.json").write_text(
        '{"remove": {"path": "old.parquet"}}\n'
    )
    table(1).to_parquet(tmp_path / "live/old.parquet")
    outcome = check("live")
    assert (outcome.exit_code, "Delta" in outcome.output) == (2, True)


def csv_parts(rows, path):
    path.mkdir()
    rows[:700].to_csv(path / "part-00000.csv", index=False)
    rows[700:].to_csv(path / "part-00001.csv", index=False)
    (path / "_SUCCESS").touch()


def csv_bytes(rows):
    return rows.to_csv(index=False).encode()


WRITERS = {
    "Excel's plain CSV": lambda rows, path: rows.to_csv(path, index=False, encoding="cp1252"),
    "Feather": pd.DataFrame.to_feather,
    "CSV parts": csv_parts,
    "bzip2": lambda rows, path: path.write_bytes(bz2.compress(csv_bytes(rows))),
    "xz": lambda rows, path: path.write_bytes(lzma.compress(csv_bytes(rows))),
    "ORC": lambda rows, path: pyarrow.orc.write_table(pa.table(rows), path),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_each_form_gives_the_results_of_parquet(check, tmp_path, writer):
    WRITERS[writer](table(1), tmp_path / "live")
    table(1).to_parquet(tmp_path / "live.parquet")
    outcome = check("live", "--json")
    assert outcome.exit_code == 0, outcome.output
    expected = check("live.parquet", "--json")
    assert json.loads(outcome.stdout)["results"] == json.loads(expected.stdout)["results"]
