import numpy as np
import pytest

import driftseal
from driftseal.cases.budget import Budget
from driftseal.cases.tracks import follow
from driftseal.contracts.time import to_datetime
from driftseal.contracts.windows import WindowId
from driftseal.policy.stored_results import parse_result
from tests.benchmarks.alarms import simulate
from tests.support.results import measured, unmeasured
from tests.support.samples import HOUR, MONITOR, START, payments

RESULTS = {
    ".": measured(),
    "m": measured(["amount"]) | {"effect": 0.08, "corrected_p_value": 0.0},  # mild
    "u": measured(["amount"])
    | {"effect": 0.9, "corrected_p_value": 0.004},  # large, but not unheard of
    "S": measured(["amount"]) | {"effect": 0.4, "corrected_p_value": 0.0},
    "?": unmeasured("INSUFFICIENT_DATA", "too few"),
    "!": unmeasured("INSUFFICIENT_DATA", "a column is absent", ["amount"]) | {"effect": 0.08},
}


@pytest.fixture(scope="module")
def policy():
    return driftseal.fit(payments(200), output="decision").policy


def after(policy, windows):
    """Each window is its hour, revision and letter."""
    tracks = {}
    for hour, revision, letter in windows:
        start, end = (to_datetime(START + n * HOUR) for n in (hour, hour + 1))
        window = WindowId(monitor=MONITOR, start=start, end=end, revision=revision)
        tracks |= follow(
            policy, tracks, window, [parse_result({"check": "input"} | RESULTS[letter])]
        )
    return tracks["all", "input"]


@pytest.mark.parametrize(
    ("run", "condition", "windows"),
    [
        ("S", "drifting", 1),
        ("m", "quiet", 0),
        ("u", "quiet", 0),
        ("mm", "drifting", 2),
        ("m.m", "drifting", 2),
        ("m" + "." * 8 + "m", "quiet", 0),
        ("m?m", "drifting", 2),
        ("!", "unmeasured", 1),
        ("!!", "drifting", 2),
        ("?m", "recovered", 1),
        ("S.", "drifting", 1),
        ("S.m.", "drifting", 2),
        ("S..", "recovered", 1),
        ("S..m", "recovered", 1),
        ("S..mm", "drifting", 2),
    ],
)
def test_severe_drift_opens_at_once_and_mild_drift_when_it_persists(
    policy, run, condition, windows
):
    track = after(policy, [(hour, 0, letter) for hour, letter in enumerate(run)])
    assert (track.condition, track.windows) == (condition, windows)


def test_a_case_starts_at_its_first_finding(policy):
    track = after(policy, [(0, 0, "."), (1, 0, "m"), (2, 0, "."), (3, 0, "m")])
    assert (track.since, track.until) == (to_datetime(START + HOUR), to_datetime(START + 4 * HOUR))


def test_a_window_counts_once_however_often_it_is_revised(policy):
    assert after(policy, [(0, revision, "m") for revision in range(5)]).condition == "quiet"
    assert after(policy, [(0, 0, "."), (1, 0, "m"), (0, 1, "m")]).condition == "drifting"
    assert (
        after(policy, [(0, 0, "S"), (0, 1, "."), (0, 2, "."), (0, 3, ".")]).condition == "drifting"
    )


@pytest.mark.parametrize(("window", "months"), [("5m", 10), ("1h", 100), ("1d", 300)])
@pytest.mark.slow
def test_false_cases_stay_within_the_budget(window, months):
    figures = simulate(window, months, np.random.default_rng(0))
    assert 0 < figures["false cases"] <= 1
    assert (figures["windows to a severe case"], figures["to a mild one"] <= 3) == (1, True)


def test_a_clean_revision_takes_no_evidence_away(policy):
    suspected = after(policy, [(0, 0, "m")])
    assert suspected.evidence > 0
    assert after(policy, [(0, 0, "m"), (0, 1, ".")]) == suspected


def test_segments_share_the_budget():
    whole = driftseal.fit(payments(200), output="decision").policy
    in_three = driftseal.fit(payments(200), output="decision", segments=["region"]).policy
    allowed = [Budget.of(each, HOUR).severe_p_value for each in (whole, in_three)]
    assert allowed[1] == pytest.approx(allowed[0] / 3)
