"""The conformance files hold our inputs, with what the standard's code returns for them."""

import json

import pandas as pd
import pytest

from tests.support.machine import ROOT

INPUT, OUTPUT = (
    json.loads((ROOT / f"tests/checks/conformance/{name}.json").read_text())
    for name in ("input", "output")
)
_SIX_PLACES = {"ks_statistic", "missing_rate_delta"}


def labelled(counts):
    return pd.DataFrame(
        {"label": pd.Series([label for label, n in counts.items() for _ in range(n)], dtype="str")}
    )


def assert_conforms(result, case):
    if "raises" in case:
        assert (result["control_status"], result["finding_status"]) == ("ERROR", "UNKNOWN")
    else:
        _assert_holds(result, case["expected"])


def _assert_holds(actual, expected):
    """The expected keys only, and rounded figures to one unit in the last place."""
    for key, value in expected.items():
        if key == "feature_results":
            for pair in zip(actual[key], value, strict=True):
                _assert_holds(*pair)
        elif isinstance(value, float):
            six_places = key in _SIX_PLACES or (
                key == "jensen_shannon_distance" and "feature" in expected
            )
            assert actual[key] == pytest.approx(
                value, rel=0, abs=1.01e-6 if six_places else 1.01e-8
            ), key
        else:
            assert (actual[key], type(actual[key])) == (value, type(value)), key
