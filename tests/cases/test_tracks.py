from driftseal.cases.tracks import follow
from driftseal.contracts.time import to_datetime
from driftseal.contracts.windows import WindowId
from driftseal.policy import Policy
from driftseal.policy.stored_results import parse_result
from tests.support.results import measured, unmeasured
from tests.support.samples import HOUR, MONITOR, START, policy

CLEAN, DRIFT, UNKNOWN = measured(), measured(["amount"]), unmeasured("INSUFFICIENT_DATA", "too few")


def after(*windows):
    """Each window is its hour, revision, input result and, optionally, coverage result."""
    tracks = {}
    for hour, revision, result, *coverage in windows:
        start, end = (to_datetime(START + n * HOUR) for n in (hour, hour + 1))
        results = [{"check": "coverage"} | (coverage or [CLEAN])[0], {"check": "input"} | result]
        window = WindowId(monitor=MONITOR, start=start, end=end, revision=revision)
        tracks |= follow(Policy.parse(policy()), tracks, window, list(map(parse_result, results)))
    return {check: (track.condition, track.windows) for (_, check), track in tracks.items()}


def test_a_run_of_findings_is_one_case_that_recovers_and_reopens():
    run = [(0, 0, CLEAN), (1, 0, DRIFT), (2, 0, DRIFT), (3, 0, CLEAN), (4, 0, DRIFT)]
    assert [after(*run[:n]).get("input") for n in (1, 3, 4, 5)] == [
        None,
        ("drifting", 2),
        ("recovered", 2),
        ("drifting", 1),
    ]


def test_a_revision_can_open_a_case_but_never_closes_or_repeats_one():
    assert after((0, 0, CLEAN), (0, 1, DRIFT), (0, 2, DRIFT), (0, 3, CLEAN)) == {
        "input": ("drifting", 1)
    }


def test_a_gap_in_coverage_is_one_case_and_mutes_no_drift():
    assert after((0, 0, UNKNOWN, UNKNOWN)) == {"coverage": ("unmeasured", 1)}
    assert after((0, 0, DRIFT), (1, 0, UNKNOWN, UNKNOWN)) == {
        "input": ("drifting", 1),
        "coverage": ("unmeasured", 1),
    }


def test_an_unmeasured_check_is_a_case():
    assert after((0, 0, UNKNOWN)) == {"input": ("unmeasured", 1)}


def test_an_error_is_a_case_of_its_own_even_where_coverage_is_short():
    assert after((0, 0, UNKNOWN, UNKNOWN)).get("input") is None
    assert after((0, 0, unmeasured("ERROR", "it failed"), UNKNOWN))["input"] == ("unmeasured", 1)
