"""`check` and `backtest` on public tables, from the files as they were published."""

import json

import pandas as pd
import pytest

import driftseal
from tests.support.machine import shared


def run(site, command, folder, *arguments):
    files = [shared(f"data/tabular/{folder}/{part}") if "." in part else part for part in arguments]
    return json.loads(site.run(command, *files, "--json").stdout)


def inputs(report):
    return next(result for result in report["results"] if result["check"] == "input")


def test_adult_train_and_test_do_not_differ(site):
    result = inputs(run(site, "check", "adult", "adult.data.gz", "adult.test.gz"))
    assert (result["finding_status"], result["reference_rows"], result["live_rows"]) == (
        "NO_FINDING",
        32_561,
        16_281,
    )


def test_red_and_white_wine_differ(site):
    result = inputs(run(site, "check", "wine", "winequality-red.csv", "winequality-white.csv"))
    assert {"chlorides", "total sulfur dioxide"} <= set(result["finding_features"])


def test_beijings_na_is_missing(site):
    result = inputs(run(site, "check", "beijing", "pollution.csv.gz", "pollution.csv.gz"))
    pollution = next(
        feature for feature in result["feature_results"] if feature["feature"] == "pm2.5"
    )
    assert (pollution["kind"], pollution["live_missing"], pollution["live_invalid"]) == (
        "numeric",
        2_067,
        0,
    )


@pytest.mark.slow
def test_the_census_years_name_the_absent_label_and_not_the_ids(site):
    files = "employment_MA_reference.parquet", "employment_MA_analysis.parquet"
    result = inputs(run(site, "check", "employment", *files, "--output", "prediction"))
    measured = {feature["feature"] for feature in result["feature_results"]}
    assert (result["missing_columns"], measured & {"id", "year", "AGEP"}) == (
        ["employed"],
        {"AGEP"},
    )


def test_the_growth_of_bike_sharing_is_told_beside_its_new_records(tmp_path):
    hours = pd.read_csv(shared("data/tabular/bike/hour.csv.gz"))
    for year, rows in hours.groupby("yr"):
        rows.to_csv(tmp_path / f"{year}.csv", index=False)
    report = driftseal.fit(tmp_path / "0.csv").check(tmp_path / "1.csv")
    assert "49% are 200 or more, up from 27%. That is within the limits" in report.to_html()
