import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import jensenshannon
from scipy.stats import ks_2samp

import driftseal
from tests.support.conformance import INPUT, OUTPUT, assert_conforms, labelled


def check_input(name):
    case = next(case for case in INPUT["cases"] if case["name"] == name)
    return driftseal.fit(pd.DataFrame(INPUT["reference"]), {"input": INPUT["policy"]}).check(
        pd.DataFrame(case["live"])
    )


@pytest.mark.parametrize("case", INPUT["cases"], ids=lambda case: case["name"])
def test_input(case):
    assert_conforms(check_input(case["name"]).result("input"), case)


@pytest.mark.parametrize("case", OUTPUT["cases"], ids=lambda case: case["name"])
def test_output(case):
    baseline = driftseal.fit(
        labelled(OUTPUT["reference_counts"]), {"output": OUTPUT["policy"]}, output="label"
    )
    assert_conforms(baseline.check(labelled(case["live_counts"])).result("output"), case)


def test_row_order_does_not_change_a_byte():
    assert check_input("stable").to_json() == check_input("reordered rows").to_json()


def test_drift_beside_an_empty_column_is_still_a_finding():
    report = check_input("empty numeric column beside a shifted category")
    assert (report.control_status, report.finding_status) == ("INSUFFICIENT_DATA", "FINDING")


@pytest.mark.parametrize(("name", "measured"), [("absent column", 2), ("new category", 3)])
def test_the_rest_is_measured_where_the_standard_stops(name, measured):
    features = check_input(name).result("input")["feature_results"]
    assert (
        len([f for f in features if "p_value" in f or "jensen_shannon_distance" in f]) == measured
    )


SIZES = st.one_of(st.integers(1, 400), st.sampled_from([3_000, 10_000, 10_001, 25_000]))


@pytest.mark.filterwarnings("ignore:ks_2samp")
@given(
    st.integers(0, 2**32),
    SIZES,
    SIZES,
    st.sampled_from([0, 0.03, 0.3]),
    st.sampled_from([0, 1, 12]),
)
def test_random_tables_agree_with_scipy(seed, reference_rows, live_rows, shift, decimals):
    random, categories = np.random.default_rng(seed), list("abcde")
    reference, live = (
        pd.DataFrame(
            {
                "x": random.normal(mean, 1, rows).round(decimals),
                "c": random.choice(categories, rows, p=random.dirichlet(np.ones(5))),
            }
        )
        for rows, mean in ((reference_rows, 0), (live_rows, shift))
    )
    features = {
        "numeric_features": ["x"],
        "categorical_features": ["c"],
        "categories": {"c": categories},
    }
    policy = INPUT["policy"] | features | {"minimum_reference_rows": 1, "minimum_live_rows": 1}
    x, c = (
        driftseal.fit(reference, {"input": policy}).check(live).result("input")["feature_results"]
    )

    oracle = ks_2samp(reference.x, live.x)
    assert x["ks_statistic"] == pytest.approx(oracle.statistic, abs=1e-6)
    assert x["p_value"] == pytest.approx(oracle.pvalue, abs=1e-8)
    counts = (
        frame.c.value_counts().reindex(categories, fill_value=0) for frame in (reference, live)
    )
    assert c["jensen_shannon_distance"] == pytest.approx(jensenshannon(*counts, base=2), abs=1e-6)
