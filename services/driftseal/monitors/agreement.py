"""Finds the windows that are outliers among their neighbours, to keep them out of a baseline."""

import math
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
from driftseal.monitors.stored_reference import dimensions_by_embedding
from driftseal.policy import Policy
from driftseal.rows import layout
from driftseal.rows.layout import Layout
from driftseal.rows.vectors import dimensions_of, stack_vectors

Numbers = NDArray[np.float64]
NamedSeries = Iterator[tuple[str, Numbers]]

_FEWEST_WINDOWS = 3
_MOST_CANDIDATES = 25  # for the most typical window
_MOST_ROWS = 2_000  # of each window
_MOST_VECTORS = 5_000  # to find the principal axes from
_PRINCIPAL_AXES = 3
_COMPARED_CATEGORIES = 10

# An outlier's Kolmogorov-Smirnov distance from the typical window is above all three of these.
_LEAST_DISTANCE = 0.2
_TIMES_THE_MEDIAN_DISTANCE = 3
_KS_CRITICAL_VALUE = 2.5  # times sqrt(1/n + 1/m), for an alpha of about 1 in 100,000


def disagreeing_windows(windows: list[pa.Table], policy: Policy) -> dict[int, str]:
    """Returns the position of each outlier, with the first feature that sets it apart.

    Only what the policy collects is compared.
    """
    if len(windows) < _FEWEST_WINDOWS:
        return {}
    sampled = []
    for rows in windows:
        step = math.ceil(len(rows) / _MOST_ROWS)
        sampled.append(rows.take(np.arange(0, len(rows), step)))
    boundaries = np.cumsum([len(rows) for rows in sampled])[:-1]

    outliers: dict[int, str] = {}
    for name, values in _series(layout.concat_rows(sampled), policy):
        parts = np.split(_finite(values), boundaries)
        for position in _far_from_typical([np.sort(part) for part in parts]):
            outliers.setdefault(position, name)
    return dict(sorted(outliers.items()))


def _far_from_typical(samples: list[Numbers]) -> list[int]:
    """The typical sample is the one with the least median distance to the others."""
    step = math.ceil(len(samples) / _MOST_CANDIDATES)
    candidates = samples[::step]
    distances = np.array([_ks_distances(candidate, samples) for candidate in candidates])
    medians = np.sort(distances, axis=1)[:, (len(samples) - 1) // 2]
    typical = int(medians.argmin())

    sizes = np.array([len(sample) for sample in samples])
    significant = _KS_CRITICAL_VALUE * np.sqrt(1 / sizes + 1 / len(candidates[typical]))
    large = max(_LEAST_DISTANCE, _TIMES_THE_MEDIAN_DISTANCE * medians[typical])
    is_far = distances[typical] > np.maximum(significant, large)
    positions: list[int] = np.flatnonzero(is_far).tolist()
    return positions


def _ks_distances(sample: Numbers, others: list[Numbers]) -> list[float]:
    return [float(largest_gap(sample, other) / (len(sample) * len(other))) for other in others]


def _series(rows: pa.Table, policy: Policy) -> NamedSeries:
    """Every kind of feature as one number a row, so that one distance serves for all."""
    yield from _column_series(rows, policy.layout)
    if policy.topk:
        for values in ResponseSample.of(topk_column(rows), policy.topk).values:
            yield "the token probabilities", values
    sizes = dimensions_by_embedding(policy)
    vectors = [(name, layout.named_vector(name), size) for name, size in sizes.items()]
    only = policy.embedding or policy.ood
    if only:
        vectors.insert(0, ("the embeddings", layout.VECTOR, only.dimensions))
    for name, column, dimensions in vectors:
        if column in rows.schema.names:
            for values in _vector_series(rows[column], dimensions):
                yield name, values


def _column_series(rows: pa.Table, collected: Layout) -> NamedSeries:
    numeric = {layout.numeric(name) for name in collected.numeric}
    categorical = {layout.categorical(name) for name in collected.categorical}
    if collected.output:
        numeric.add(layout.SCORE)
        categorical.add(layout.LABEL)
    for column in rows.schema.names:
        _, _, name = column.partition(".")
        if column in numeric:
            yield name, layout.numbers(rows, column)
        elif column in categorical:
            texts = rows[column].fill_null(MISSING)
            for value, _count in Counter(texts.to_pylist()).most_common(_COMPARED_CATEGORIES):
                yield name, pc.equal(texts, value).to_numpy().astype(np.float64)
        elif column == layout.PROBABILITIES and collected.output:
            first_class = [cell[0] if cell else np.nan for cell in rows[column].to_pylist()]
            yield name, np.array(first_class, np.float64)


def _vector_series(column: pa.ChunkedArray, dimensions: int) -> Numbers:
    """Each vector's norm, and its projections on the principal axes. NaN where it is unusable."""
    series = np.full((1 + _PRINCIPAL_AXES, len(column)), np.nan)
    has_right_size = dimensions_of(column) == dimensions
    matrix = stack_vectors(column, has_right_size, dimensions)
    norms = lengths(matrix)
    is_usable = np.isfinite(norms) & (norms > 0)
    if is_usable.sum() <= 1 or dimensions < _PRINCIPAL_AXES:
        return series

    vectors = unit(matrix[is_usable])
    step = math.ceil(len(vectors) / _MOST_VECTORS)
    _, axes = np.linalg.eigh(np.cov(vectors[::step], rowvar=False))
    projections = vectors @ axes[:, -_PRINCIPAL_AXES:]
    usable_rows = np.flatnonzero(has_right_size)[is_usable]
    series[:, usable_rows] = np.vstack([norms[is_usable].round(3), projections.T])
    return series


def _finite(values: Numbers) -> Numbers:
    """Missing values sort below all others, and invalid ones above."""
    return np.nan_to_num(values, nan=-np.finfo(np.float64).max)
