"""A support search that embeds its queries: stable, then one query in eight is about a new product."""

from typing import Any

import numpy as np

from driftseal.demo.stage import Stage
from driftseal.rows.vectors import with_extractor

_ROWS, _DIMENSIONS, _TOPICS = 160, 32, 6


def play(stage: Stage) -> None:
    topics = stage.random.normal(size=(_TOPICS + 1, _DIMENSIONS))

    def queries(rows: int, new_share: float = 0) -> dict[str, Any]:
        asked = np.where(
            stage.random.random(rows) < new_share,
            _TOPICS,
            stage.random.integers(_TOPICS, size=rows),
        )
        vectors = topics[asked] + stage.random.normal(0, 0.7, (rows, _DIMENSIONS))
        return {"query": with_extractor(vectors, "simulated/1")}

    stage.publish(queries(4 * _ROWS), embedding="query")
    stage.play("stable", [queries(_ROWS) for _ in range(9)])
    stage.play("with one query in eight on a new topic", [queries(_ROWS, 1 / 8) for _ in range(3)])
