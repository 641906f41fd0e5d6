"""A fraud model. Amounts from Europe grow, and later a producer loses envelopes."""

import numpy as np

from driftseal.demo.simulation import Columns, SimulatedMonitor

_ROWS = 1_000  # an hour


def run(monitor: SimulatedMonitor) -> None:
    random = monitor.random
    monitor.publish(_payments(random, 10 * _ROWS), segments=["region"], output="decision")
    stable = [_payments(random, _ROWS) for _ in range(6)]
    monitor.send("stable", stable)
    tripled = [_payments(random, _ROWS, european_factor=3) for _ in range(4)]
    monitor.send("with amounts tripled in eu", tripled)
    lossy = [_payments(random, _ROWS, european_factor=3) for _ in range(2)]
    monitor.send("from a producer that loses one envelope in five", lossy, lose_one_in=5)


def _payments(random: np.random.Generator, rows: int, european_factor: float = 1) -> Columns:
    region = random.choice(["eu", "us"], rows, p=[0.45, 0.55])
    factor = np.where(region == "eu", european_factor, 1)
    amount = (random.lognormal(3.5, 0.8, rows) * factor).round(2)
    risk = np.log(amount) + random.normal(0, 0.7, rows)
    return {
        "amount": amount,
        "items": 1 + random.poisson(2, rows),
        "account_age_days": random.gamma(2, 200, rows).round(),
        "device": random.choice(["phone", "desktop", "tablet"], rows, p=[0.6, 0.3, 0.1]),
        "region": region,
        "decision": np.select([risk > 5.5, risk > 4.8], ["deny", "review"], "approve"),
    }
