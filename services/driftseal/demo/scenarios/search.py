"""A support search that embeds its queries. One in eight turns to a new product."""

import numpy as np

from driftseal.demo.simulation import Columns, SimulatedMonitor
from driftseal.rows.vectors import with_extractor

_ROWS = 160  # an hour
_DIMENSIONS = 32
_KNOWN_TOPICS = 6


def run(monitor: SimulatedMonitor) -> None:
    random = monitor.random
    centres = random.normal(size=(_KNOWN_TOPICS + 1, _DIMENSIONS))  # the last is the new topic's

    def queries(rows: int, new_share: float = 0) -> Columns:
        is_new = random.random(rows) < new_share
        topics = np.where(is_new, _KNOWN_TOPICS, random.integers(_KNOWN_TOPICS, size=rows))
        vectors = centres[topics] + random.normal(0, 0.7, (rows, _DIMENSIONS))
        return {"query": with_extractor(vectors, "simulated/1")}

    monitor.publish(queries(4 * _ROWS), embedding="query")
    stable = [queries(_ROWS) for _ in range(9)]
    monitor.send("stable", stable)
    shifted = [queries(_ROWS, new_share=1 / 8) for _ in range(3)]
    monitor.send("with one query in eight on a new topic", shifted)
