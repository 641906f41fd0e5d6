"""False cases in 30 days, and the delay to a true one, under the alarm budget of a suggested
policy. Simulated.

Each check's corrected p-value is drawn evenly, so ordinary windows have findings at the full alpha,
and every false finding has a large effect. That is the worst that the policy allows.
"""

import json

import numpy as np

import driftseal
from driftseal.cases.tracks import follow
from driftseal.contracts.time import parse_duration, to_datetime
from driftseal.contracts.windows import WindowId
from driftseal.policy.stored_results import parse_result
from tests.support.results import measured
from tests.support.samples import MONITOR, START, payments

MONTH = parse_duration("30d")


def openings(policy, p_values, effect):
    """The numbers of the windows that open a case. `p_values` has a column for each check."""
    tracks, length, alpha = {}, policy.window.length, policy.alarm.window_alpha / p_values.shape[1]
    for number, row in enumerate(p_values):
        if row.min() >= alpha and not any(
            t.evidence or t.condition == "drifting" for t in tracks.values()
        ):
            continue  # nothing can change
        results = [
            {"check": check, "segment": "all", "effect": effect, "corrected_p_value": p}
            | measured(["x"] * (p < alpha))
            for check, p in zip(("input", "output"), row.tolist(), strict=True)
        ]
        start, end = (to_datetime(START + at * length) for at in (number, number + 1))
        changed = follow(
            policy,
            tracks,
            WindowId(monitor=MONITOR, start=start, end=end, revision=0),
            list(map(parse_result, results)),
        )
        for key, track in changed.items():
            if track.condition == "drifting" and (
                key not in tracks or tracks[key].condition != "drifting"
            ):
                yield number
        tracks |= changed


def simulate(window, months, random):
    policy = driftseal.fit(payments(200), output="decision", window=window).policy
    ordinary, alpha = (
        random.random((months * MONTH // policy.window.length, 2)),
        policy.alarm.window_alpha / 2,
    )

    def delay(share_found, effect, p_value):
        runs = np.where(random.random((200, 60, 2)) < [share_found, 0], p_value, 1.0)
        return round(
            np.mean([1 + next(openings(policy, run, effect), len(run)) for run in runs]), 1
        )

    return {
        "false findings": round((ordinary < alpha).sum() / months, 2),
        "false cases": round(len(list(openings(policy, ordinary, 0.9))) / months, 2),
        "windows to a severe case": delay(1, 0.5, 0),
        "to a mild one": delay(1, 0.1, alpha / 2),
        "to one found in half of the windows": delay(0.5, 0.1, alpha / 2),
    }


if __name__ == "__main__":
    random = np.random.default_rng(0)
    print(
        json.dumps(
            {
                window: simulate(window, n, random)
                for window, n in (("5m", 200), ("1h", 2_000), ("1d", 2_000))
            }
        )
    )
