"""A delivery-time model as the weather warms. In the midst of that, one depot changes its unit."""

import numpy as np

from driftseal.demo.simulation import Columns, SimulatedMonitor

_ROWS = 600  # an hour
_WARMING = 0.5  # degrees an hour
_BROKEN_HOURS = range(9, 12)


def run(monitor: SimulatedMonitor) -> None:
    random = monitor.random
    monitor.publish(_deliveries(random, 10 * _ROWS, warmer=0))
    hours = [
        _deliveries(random, _ROWS, _WARMING * hour, in_metres=hour in _BROKEN_HOURS)
        for hour in range(monitor.WINDOWS)
    ]
    monitor.send("growing slowly warmer", hours[: _BROKEN_HOURS.start])
    monitor.send(
        "in which the north depot sends metres for kilometres", hours[_BROKEN_HOURS.start :]
    )


def _deliveries(
    random: np.random.Generator, rows: int, warmer: float, in_metres: bool = False
) -> Columns:
    depot = random.choice(["centre", "south", "east", "north"], rows, p=[0.4, 0.3, 0.2, 0.1])
    distance = random.gamma(4, 1.2, rows).round(1)
    if in_metres:
        distance[depot == "north"] *= 1_000
    return {
        "temperature": random.normal(8 + warmer, 8, rows).round(1),
        "distance_km": distance,
        "depot": depot,
    }
