"""Groups of similar live rows, in places where the reference has far fewer."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.special import bdtrc

from driftseal.detectors.samples import Doubles, Floats, Indices

_MOST_SEEDS = 1_000
_SEED_CROWDING = 0.15  # the share of ordinary rows that are crowded enough to be a seed
_LEAST_ROWS = 4
_EDGE = 0.1  # the share of a group's seeds that are left outside its edge
_CHANCE_GROUPS = 0.1  # about how many an ordinary window would show


class Cluster(NamedTuple):
    """All are places among the pooled rows, the nearest to its centre first."""

    live: Indices
    known: Indices
    """The whole reference."""
    known_inside: int


def find_clusters(
    directions: Floats, reference_rows: int, crowding: Doubles, reach: float
) -> list[Cluster]:
    """The largest first. No row is in two.

    `directions` are unit vectors: the reference's, then the window's. Seeds join while their mean
    distance is within `reach`.
    """
    live_share = len(crowding) / len(directions)
    is_known = np.arange(len(directions)) < reference_rows
    is_free = ~is_known
    clusters = []
    for seeds in _linked_seeds(directions, reference_rows, crowding, reach):
        similarities = _similarities(directions, seeds)
        is_inside = similarities >= np.quantile(similarities[seeds], _EDGE, method="lower")
        known_inside = int((is_inside & is_known).sum())
        is_member = is_inside & is_free
        members = int(is_member.sum())
        p_value = bdtrc(members - 1, members + known_inside, live_share)
        if members < _LEAST_ROWS or p_value * len(crowding) > _CHANCE_GROUPS:
            continue
        is_free &= ~is_member
        ranked = np.argsort(-similarities.round(4), kind="stable")
        clusters.append(Cluster(ranked[is_member[ranked]], ranked[is_known[ranked]], known_inside))
    return sorted(clusters, key=lambda cluster: -len(cluster.live))


def _linked_seeds(
    directions: Floats, reference_rows: int, crowding: Doubles, reach: float
) -> Iterator[Indices]:
    """The crowded live rows, clustered by average linkage. The largest cluster comes first."""
    seeds = reference_rows + np.flatnonzero(crowding <= _SEED_CROWDING)[:_MOST_SEEDS]
    if len(seeds) < _LEAST_ROWS:
        return
    points = directions[seeds].astype(np.float64)
    squares = 2 - 2 * (points @ points.T)[np.triu_indices(len(seeds), 1)]
    labels = fcluster(linkage(np.sqrt(np.maximum(squares, 0)), "average"), reach, "distance")
    sizes = np.bincount(labels)
    for label in np.argsort(-sizes, kind="stable"):
        if sizes[label] >= _LEAST_ROWS:
            yield seeds[labels == label]


def _similarities(directions: Floats, seeds: Indices) -> Doubles:
    """Each row's mean cosine with the seeds. A seed leaves itself out, to have no advantage."""
    sums = (directions @ directions[seeds].sum(axis=0)).astype(np.float64)
    similarities: Doubles = sums / len(seeds)
    similarities[seeds] = (sums[seeds] - 1) / (len(seeds) - 1)
    return similarities
