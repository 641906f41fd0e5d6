import json

import pandas as pd
import pytest

from driftseal.contracts.errors import BadInput
from driftseal.offline import backtest
from tests.support.samples import MONITOR, payments, policy


def history(hours, drifted=(), silent=()):
    kept = (hour for hour in range(hours) if hour not in silent)
    return pd.concat(payments(200, hour, shift=3 * (hour in drifted), hour=hour) for hour in kept)


def outline(cases):
    return [
        (case["check"], case["condition"], case["first"][-5:], case["windows"], case["recovered"])
        for case in cases
    ]


def test_drift_and_silence_are_cases_at_their_times():
    past = backtest(
        history(12, drifted={5, 6, 11}, silent={8}).sample(frac=1, random_state=0), policy()
    )
    assert len(past.windows) == 8
    assert outline(past.cases) == [
        ("input", "drifting", "05:00", 2, True),
        ("coverage", "unmeasured", "08:00", 1, True),
        ("input", "drifting", "11:00", 1, False),
    ]
    assert past.cases[0]["features"] == ["amount"]


def test_the_command_needs_only_a_file(site, tmp_path):
    history(60, drifted=range(50, 60)).to_csv(file := tmp_path / "history.csv", index=False)
    outcome = site.run("backtest", file, "--html", tmp_path / "past.html")
    assert "1 alert in 40 windows" in outcome.stdout
    assert "." * 30 + "#" * 10 in outcome.stdout
    assert "2026-03-03 02:00 to 2026-03-03 12:00" in (tmp_path / "past.html").read_text("utf-8")
    assert json.loads(site.run("backtest", file, "--json").stdout) == json.loads(
        backtest(file).to_json()
    )


def test_it_opens_the_cases_that_the_services_open(site, tmp_path):
    history(6, drifted={3, 4, 5}).to_csv(file := tmp_path / "history.csv", index=False)
    site.publish(payments(500), policy())
    with site.threads():
        site.json("send", file, "--monitor", MONITOR)
        site.settled(MONITOR, 1_200)
    past = backtest(file, policy(), reference=payments(500))
    judged = [site.results(MONITOR, manifest.sequence) for manifest in site.manifests(MONITOR)]
    effects = [[result.get("effect") for result in window["results"]] for window in past.windows]
    assert effects == [[result.get("effect") for result in results] for results in judged]
    assert outline(past.cases) == [("input", "drifting", "03:00", 3, False)]
    shared = ("check", "segment", "condition", "severity", "windows", "effect", "features")
    served_cases = site.json("cases")
    assert len(served_cases) == 1, "the services must open the case themselves"
    served = served_cases[0]
    assert {key: past.cases[0][key] for key in shared} == {key: served[key] for key in shared}
    [event] = map(json.loads, site.run("cases", "--ocsf").stdout.splitlines())
    assert [(alert["at"], alert["kind"]) for alert in past.alerts] == [
        (past.cases[0]["first"], "drift")
    ]
    assert event["is_alert"]


def test_a_leftover_row_is_no_window():
    past = backtest(payments(21), policy(), reference=payments(500), rows_per_window=10)
    assert [(window["first"], window["rows"]) for window in past.windows] == [
        ("row 1", 10),
        ("row 11", 10),
    ]
    assert past.footnotes == [
        "Not judged: 1 row in an unfinished first or last window.",
        "2 of 2 windows had fewer than the 20 rows needed. Try --rows-per-window 20 or more.",
    ]


def test_quiet_nights_get_a_note_that_names_a_longer_window():
    hours = [payments(3 if hour % 24 < 6 else 40, hour, hour=hour) for hour in range(24 * 3 + 12)]
    table = pd.concat(hours)
    options = {"reference": payments(500)}
    note = "24 of 84 windows had fewer than the 20 rows needed."
    assert f"{note} Try --window 1d." in backtest(table, window="1h", **options).footnotes
    in_policy = f'{note} Try length = "1d" under [window] in the policy.'
    assert in_policy in backtest(table, policy(), **options).footnotes
    assert "fewer than" not in " ".join(backtest(table, window="1d", **options).footnotes)


def test_a_window_that_the_history_ends_within_is_not_judged():
    past = backtest(history(4).iloc[:-150], policy(), reference=payments(500))
    assert (len(past.windows), past.cases) == (3, [])


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (payments(500), {}, "no column is clearly the event time"),
        (history(1), {"window": "1h"}, "too few to make a baseline"),
        (history(3), {"window": "0s"}, "longer than zero"),
        (history(3), {"time": "when"}, "no column 'when'"),
        (
            {"at": ["1970-01-01", "2026-01-01"], "x": [1, 2]},
            {"time": "at", "window": "1m"},
            "more than 100,000 windows",
        ),
    ],
)
def test_refusals(table, options, message):
    with pytest.raises(BadInput, match=message):
        backtest(table, **options)
