"""A fraud model: stable, then a client starts to send larger amounts from Europe, then a producer loses envelopes."""

from typing import Any

import numpy as np

from driftseal.demo.stage import Stage

_ROWS = 1_000


def play(stage: Stage) -> None:
    stage.publish(_payments(stage.random, 10 * _ROWS), segments=["region"], output="decision")
    stage.play("stable", [_payments(stage.random, _ROWS) for _ in range(6)])
    stage.play("with amounts tripled in eu", [_payments(stage.random, _ROWS, 3) for _ in range(4)])
    lossy = [_payments(stage.random, _ROWS, 3) for _ in range(2)]
    stage.play("from a producer that loses one envelope in five", lossy, losing_every=5)


def _payments(random: np.random.Generator, rows: int, european_factor: float = 1) -> dict[str, Any]:
    region = random.choice(["eu", "us"], rows, p=[0.45, 0.55])
    amount = (
        random.lognormal(3.5, 0.8, rows) * np.where(region == "eu", european_factor, 1)
    ).round(2)
    risk = np.log(amount) + random.normal(0, 0.7, rows)
    return {
        "amount": amount,
        "items": 1 + random.poisson(2, rows),
        "account_age_days": random.gamma(2, 200, rows).round(),
        "device": random.choice(["phone", "desktop", "tablet"], rows, p=[0.6, 0.3, 0.1]),
        "region": region,
        "decision": np.select([risk > 5.5, risk > 4.8], ["deny", "review"], "approve"),
    }
