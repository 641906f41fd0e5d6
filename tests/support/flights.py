"""Simulated flights, and a model of their risk that leans on `delay`, a little on `age`."""

import numpy as np
import pandas as pd

from tests.support.samples import HOUR, START


def flights(rows, seed=0, hour=0):
    random = np.random.default_rng(seed)
    origin = random.choice(["EWR", "JFK", "LGA"], rows)
    table = pd.DataFrame(
        {
            "id": [f"flight-{seed}-{number}" for number in range(rows)],
            "at": pd.to_datetime(START + hour * HOUR + random.integers(0, HOUR, rows), unit="us"),
            "carrier": random.choice(["AA", "B6", "DL", "EV", "MQ", "UA", "US", "WN"], rows),
            "origin": origin,
            "age": random.integers(18, 90, rows).astype(float),
            "delay": random.normal(size=rows),
            "noise": random.normal(size=rows),
            "fare": random.lognormal(size=rows) * np.where(origin == "JFK", 4, 1),
            "model_revision": "v1",
        }
    )
    return scored(table)


def scored(table):
    odds = np.exp(1.5 * table.delay.fillna(0) + (table.age - 50) / 40 + (table.carrier == "AA"))
    return table.assign(score=odds / (1 + odds))


def changed(table, column, where, values):
    """With other values in some rows, and the model's answers to them."""
    return scored(table.assign(**{column: table[column].mask(where, values)}))


def with_canary(table, share=0.1, seed=0):
    """A share of the rows is answered by v2, which has its scores the wrong way round."""
    is_canary = np.random.default_rng(seed).random(len(table)) < share
    return table.assign(
        score=table.score.mask(is_canary, 1 - table.score),
        model_revision=np.where(is_canary, "v2", "v1"),
    )
