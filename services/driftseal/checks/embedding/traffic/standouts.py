"""Which live rows show a change best.

A row can stand out in several ways. Each way has a say in proportion to how many more rows stand
out in it than chance allows, so those that this change leaves alone add no noise.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from driftseal.checks.embedding.sample import RowScores
from driftseal.detectors.kernels.classifier import liveness
from driftseal.detectors.kernels.gram import Gram
from driftseal.detectors.kernels.topics import NeighbourGraph, true_and_random_labels
from driftseal.detectors.samples import Doubles, Floats, lengths

_RARE = 0.02  # the share of ordinary rows that stand out in any one way
_CHANCE_DEVIATIONS = 2
_NEAREST_KNOWN = 3
_LENGTH_DECIMALS = 2  # of its logarithm; vectors of one length differ in the next by rounding


@dataclass(frozen=True)
class Standouts:
    scores: Doubles
    """For each live row: how well it shows the change."""
    crowding: Doubles
    """For each live row: the share of ordinary rows that are as crowded by live ones."""
    new_share: float
    """Of the live rows, beyond chance."""
    is_length: bool
    """Whether they stand out most by the length of their vectors."""
    rarer: Doubles
    """For each reference row: how much rarer its kind has become."""
    rarer_share: float
    """Of the reference rows, beyond chance."""

    @classmethod
    def of(
        cls, vectors: Floats, gram: Gram, graph: NeighbourGraph, others: Sequence[RowScores]
    ) -> Self:
        """`vectors` are the rows of `gram`. `others` are further ways for its live rows."""
        crowding = _crowding(gram, graph)
        length = _by_side(_unusual_length(vectors, gram.n), gram.n)
        resemblance = _by_side(liveness(gram), gram.n)
        strangeness = _by_side(_strangeness(gram, graph), gram.n)
        ways = [length, crowding, resemblance, strangeness, *others]

        shares = np.array([_excess_share(way) for way in ways])
        says = shares**2 if shares.any() else np.ones(len(ways))
        surprises = -np.log([_tail_shares(way) for way in ways])
        mirrored = RowScores(scores=-resemblance.ordinary, ordinary=-resemblance.scores)
        return cls(
            scores=says @ surprises / says.sum(),
            crowding=_tail_shares(crowding),
            new_share=float(shares.max()),
            is_length=bool(shares[0] and shares.argmax() == 0),
            rarer=mirrored.scores,
            rarer_share=_excess_share(mirrored),
        )


def _by_side(scores: Floats | Doubles, reference_rows: int) -> RowScores:
    doubles = scores.astype(np.float64)
    return RowScores(scores=doubles[reference_rows:], ordinary=doubles[:reference_rows])


def _crowding(gram: Gram, graph: NeighbourGraph) -> RowScores:
    """With that of its live neighbours, so that the middle of a group scores above its edge."""
    is_live = true_and_random_labels(gram)
    own = graph.crowding(is_live)
    scores = (own + graph.gather(np.maximum(own, 0) * is_live) / 2).astype(np.float64)
    return RowScores(scores=scores[gram.n :, 0], ordinary=scores[:, 1:][is_live[:, 1:] > 0])


def _strangeness(gram: Gram, graph: NeighbourGraph) -> Floats:
    """High for a row that is far from its nearest reference rows."""
    to_known = np.where(graph.neighbours < gram.n, graph.kernels, graph.kernels[:, -1:])
    scores: Floats = -np.sort(to_known, axis=1)[:, -_NEAREST_KNOWN:].mean(axis=1)
    return scores


def _unusual_length(vectors: Floats, reference_rows: int) -> Doubles:
    logs = np.log(lengths(vectors))
    scores: Doubles = np.abs(logs - np.median(logs[:reference_rows])).round(_LENGTH_DECIMALS)
    return scores


def _tail_shares(way: RowScores) -> Doubles:
    """For each row, the share of ordinary ones that score at least as high. It is never 0."""
    lower = np.sort(way.ordinary).searchsorted(way.scores)
    return 1 - lower / (len(way.ordinary) + 1)


def _excess_share(way: RowScores) -> float:
    """The share of rows that stand out beyond chance, or 0 if chance could explain them."""
    rare = max(_RARE, 1 / len(way.ordinary))
    excess = float((_tail_shares(way) <= rare).mean()) - rare
    deviation = math.sqrt(rare * (1 / len(way.scores) + 1 / len(way.ordinary)))
    return excess / (1 - rare) if excess > _CHANCE_DEVIATIONS * deviation else 0.0
