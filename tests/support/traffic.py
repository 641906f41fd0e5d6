"""Simulated traffic over time, for backtests."""

import numpy as np
import pandas as pd

import driftseal

FIRST_DAY = pd.Timestamp("2026-03-02")  # a Monday


def traffic(sizes, window="1d", seed=0):
    """Steady rows, with so many in each window. `window` is also the number of each row's."""
    random = np.random.default_rng(seed)
    numbers = np.repeat(np.arange(len(sizes)), sizes)
    rows = len(numbers)
    length = pd.Timedelta(window.replace("d", "D").replace("m", "min"))
    amount = random.normal(50, 10, rows)
    return pd.DataFrame(
        {
            "ts": FIRST_DAY + (numbers + random.random(rows)) * length,
            "amount": amount,
            "tax": amount / 5 + random.normal(0, 1, rows),
            "warmth": random.normal(10, 5, rows),
            "region": random.choice(["eu", "us", "jp", "br"], rows, p=[0.5, 0.3, 0.12, 0.08]),
            "decision": random.choice(["approve", "deny"], rows, p=[0.8, 0.2]),
            "window": numbers,
        }
    )


def backtest(rows, reference_windows=30, window="1d", **options):
    """Its alpha is so small that a test can list every alert."""
    is_early = rows.window < reference_windows
    rows = rows.drop(columns="window")
    options = {"time": "ts", "output": "decision", "window": window, "alpha": 1e-4} | options
    return driftseal.backtest(rows[~is_early], reference=rows[is_early], **options)


def told(past, window="1d"):
    """Each alert's window, kind and features."""
    length = pd.Timedelta(window.replace("d", "D").replace("m", "min"))
    return [
        ((pd.Timestamp(alert["at"]) - FIRST_DAY) // length, alert["kind"], *alert["features"])
        for alert in past.alerts
    ]
