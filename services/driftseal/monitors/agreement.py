"""Which of a run of windows disagree with the rest, and so must not go into a baseline."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from driftseal.checks.topk.sample import ResponseSample, topk_column
from driftseal.contracts.names import MISSING
from driftseal.detectors.ks import largest_gap
from driftseal.detectors.samples import lengths, unit
from driftseal.policy import Policy
from driftseal.rows import layout
from driftseal.rows.vectors import dimensions_of, stack_vectors

Numbers = NDArray[np.float64]

_FEWEST_WINDOWS = 3
_CANDIDATES = 25  # for the most typical window
_MOST_ROWS = 2_000  # of each window
_COMPARED_CATEGORIES = 10
_LEAST_DISTANCE = 0.2
_TIMES_THE_USUAL = 3
_CHANCE = 2.5  # times the root of 1/n + 1/m, which independent rows pass once in 100,000


def disagreeing_windows(windows: list[pa.Table], policy: Policy) -> dict[int, str]:
    """By position, each with the feature that sets it apart.

    A window disagrees if it is far from the most typical one, where most windows are near.
    """
    if len(windows) < _FEWEST_WINDOWS:
        return {}
    sampled = [rows.take(np.arange(0, len(rows), -(-len(rows) // _MOST_ROWS))) for rows in windows]
    edges = np.cumsum([len(rows) for rows in sampled])[:-1]
    found: dict[int, str] = {}
    for name, values in _series(layout.concat_rows(sampled), policy):
        samples = [np.sort(part) for part in np.split(values, edges)]
        for at in _far_from_typical(samples):
            found.setdefault(at, name)
    return dict(sorted(found.items()))


def _far_from_typical(samples: list[Numbers]) -> list[int]:
    candidates = samples[:: -(-len(samples) // _CANDIDATES)]
    table = np.array([[_largest_gap(one, other) for other in samples] for one in candidates])
    usual = np.sort(table, axis=1)[:, (len(samples) - 1) // 2]
    typical = int(usual.argmin())
    sizes = np.array([len(sample) for sample in samples])
    by_chance = _CHANCE * np.sqrt(1 / sizes + 1 / len(candidates[typical]))
    limit = np.maximum(by_chance, max(_LEAST_DISTANCE, _TIMES_THE_USUAL * usual[typical]))
    far: list[int] = np.flatnonzero(table[typical] > limit).tolist()
    return far


def _largest_gap(one: Numbers, other: Numbers) -> float:
    return float(largest_gap(one, other) / (len(one) * len(other)))


def _series(rows: pa.Table, policy: Policy) -> Iterator[tuple[str, Numbers]]:
    """All that the windows hold, as finite numbers, so that one distance serves for every kind."""
    for column in rows.schema.names:
        kind, _, name = column.partition(".")
        if kind == "numeric" or column == layout.SCORE:
            yield name, _finite(layout.numbers(rows, column))
        elif kind == "categorical" or column == layout.LABEL:
            texts = rows[column].fill_null(MISSING)
            for value, _ in Counter(texts.to_pylist()).most_common(_COMPARED_CATEGORIES):
                yield name, pc.equal(texts, value).to_numpy().astype(np.float64)
        elif column == layout.PROBABILITIES:
            firsts = [cell[0] if cell else np.nan for cell in rows[column].to_pylist()]
            yield name, _finite(np.array(firsts, np.float64))
    if policy.topk:
        for values in ResponseSample.of(topk_column(rows), policy.topk).values:
            yield "the token probabilities", _finite(values)
    vector_policy = policy.embedding or policy.ood
    if vector_policy and layout.VECTOR in rows.schema.names:
        for values in _directions(rows[layout.VECTOR], vector_policy.dimensions):
            yield "the embeddings", _finite(values)


def _directions(column: pa.ChunkedArray, dimensions: int) -> Numbers:
    """Each vector's length, and its place along the few directions in which they differ most."""
    fitting = dimensions_of(column) == dimensions
    matrix = stack_vectors(column, fitting, dimensions)
    norms = lengths(matrix)
    usable = np.isfinite(norms) & (norms > 0)
    places = np.full((4, len(column)), np.nan)
    if usable.sum() > 1 and dimensions >= 3:
        vectors = unit(matrix[usable])
        _, axes = np.linalg.eigh(np.cov(vectors[:: -(-len(vectors) // 5_000)], rowvar=False))
        found = np.vstack([norms[usable].round(3), (vectors @ axes[:, -3:]).T])
        places[:, np.flatnonzero(fitting)[usable]] = found
    return places


def _finite(values: Numbers) -> Numbers:
    """Missing values lie below all others, and invalid ones above."""
    return np.nan_to_num(values, nan=-np.finfo(np.float64).max)
