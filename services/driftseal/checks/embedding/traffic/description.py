"""A window's new traffic, as the causes, groups and map of its result."""

import math
from collections.abc import Sequence

import numpy as np

from driftseal.checks.cause import EXAMPLES, Cause
from driftseal.checks.embedding.sample import RowScores, VectorSample
from driftseal.checks.embedding.traffic.figures import (
    FEATURE,
    Group,
    MixChanged,
    NewRequests,
    TrafficMap,
    UnusualLengths,
)
from driftseal.checks.embedding.traffic.groups import find_clusters
from driftseal.checks.embedding.traffic.projection import project
from driftseal.checks.embedding.traffic.standouts import Standouts
from driftseal.checks.statement import Statement
from driftseal.checks.vectors.ids import row_ids
from driftseal.detectors.kernels.gram import Kernel
from driftseal.detectors.kernels.topics import NeighbourGraph
from driftseal.detectors.samples import Doubles, Indices, unit

_MOST_GROUPS = 8
_NAMED_ROWS = 5
_MAPPED_ROWS = 300  # of the reference, and of the window outside the groups
_MAPPED_GROUP_ROWS = 40
_REACH = 1.1  # of a group, in radii of a usual neighbourhood
_MUCH_LARGER = 1.5


class NewTraffic:
    """Compares a random `most_rows` of each side. Sizes are scaled to the whole window."""

    def __init__(
        self,
        reference: VectorSample,
        live: VectorSample,
        most_rows: int,
        row_scores: Sequence[RowScores],
    ) -> None:
        """`row_scores` are those of the tests that found drift."""
        self._reference = reference
        self._live = live
        kernel = Kernel(unit(reference.vectors[:most_rows]))
        self._gram = kernel.with_window(unit(live.vectors[:most_rows]))
        known, new = np.split(self._gram.places, [self._gram.n])
        vectors = np.concatenate([reference.vectors[known], live.vectors[new]])
        graph = NeighbourGraph(self._gram)
        sampled = [RowScores(each.scores[new], each.ordinary) for each in row_scores]
        self._standouts = Standouts.of(vectors, self._gram, graph, sampled)

        self._directions = unit(vectors)
        reach = _REACH * kernel.distance(float(np.median(graph.kernels[:, -1])))
        self._clusters = []
        if not self._standouts.is_length:
            crowding = self._standouts.crowding
            self._clusters = find_clusters(self._directions, len(known), crowding, reach)
        self.groups = [self._group(at) for at in range(min(_MOST_GROUPS, len(self._clusters)))]

    def causes(self) -> list[Cause]:
        """The change as a whole, and then each group."""
        rows, statement = self._summary()
        live_places = np.arange(self._gram.n, len(self._directions))
        scores = self._standouts.scores.round(3)
        if isinstance(statement, MixChanged) and statement.rarer:
            scores[:] = np.nan  # no row of the window shows what it lacks
        causes = [self._cause(rows, statement, live_places, scores)]
        for group, cluster in zip(self.groups, self._clusters, strict=False):
            ranks = np.arange(len(cluster.live), dtype=np.float64)
            causes.append(self._cause(group.rows, group, cluster.live, -ranks))
        return causes

    def traffic_map(self) -> TrafficMap:
        n = self._gram.n
        groups = [cluster.live for cluster in self._clusters[:_MOST_GROUPS]]
        examples = n + _best(self._standouts.scores, EXAMPLES)
        points = project(self._directions, n, groups or [examples]).round(2)
        grouped = [place for rows in groups for place in rows]
        others = np.setdiff1d(np.arange(n, len(points)), grouped)
        spaced = [rows[:: math.ceil(len(rows) / _MAPPED_GROUP_ROWS)] for rows in groups]
        return TrafficMap(
            reference=points[: min(n, _MAPPED_ROWS)].tolist(),
            live=points[others[:_MAPPED_ROWS]].tolist(),
            groups=[points[rows].tolist() for rows in spaced],
        )

    def _summary(self) -> tuple[int, Statement]:
        standouts = self._standouts
        requests = len(self._live)
        grouped = sum(len(cluster.live) for cluster in self._clusters)
        new_share = max(standouts.new_share, grouped / self._gram.m)
        rows = round(new_share * requests)
        if standouts.is_length:
            return rows, UnusualLengths(rows=rows, requests=requests)
        if standouts.rarer_share > _MUCH_LARGER * new_share:
            rarer = self._ids(self._reference, _best(standouts.rarer, _NAMED_ROWS))
            return requests, MixChanged(rarer_share=round(standouts.rarer_share, 2), rarer=rarer)
        if not rows:
            return requests, MixChanged()
        return rows, NewRequests(rows=rows, requests=requests, groups=len(self._clusters))

    def _group(self, at: int) -> Group:
        cluster = self._clusters[at]
        requests = len(self._live)
        return Group(
            number=at + 1,
            rows=round(requests * len(cluster.live) / self._gram.m),
            expected_rows=round(requests * cluster.known_inside / self._gram.n, 1),
            typical=self._ids(self._live, cluster.live[:_NAMED_ROWS]),
            nearest_known=self._ids(self._reference, cluster.known[:_NAMED_ROWS]),
        )

    def _ids(self, side: VectorSample, places: Indices) -> list[str]:
        rows = self._gram.places[places]
        return row_ids(side.table, side.positions[rows], side.keys[rows])

    def _cause(self, rows: int, statement: Statement, places: Indices, scores: Doubles) -> Cause:
        table = self._live.table
        by_position = np.full(table.num_rows, np.nan)
        by_position[self._live.positions[self._gram.places[places]]] = scores
        return Cause(feature=FEATURE, rows=rows, statement=statement).shown_by(table, by_position)


def _best(scores: Doubles, count: int) -> Indices:
    return np.argsort(-scores.round(3), kind="stable")[:count]
