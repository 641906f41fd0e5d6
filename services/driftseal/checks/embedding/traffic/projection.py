"""A linear map to two dimensions, in which each group has a direction of its own."""

from collections.abc import Sequence

import numpy as np

from driftseal.detectors.pca import PCA
from driftseal.detectors.samples import Doubles, Floats, Indices, lengths

_FITTED_ROWS = 300


def project(directions: Floats, reference_rows: int, groups: Sequence[Indices]) -> Doubles:
    """The reference's mean goes to the origin, and the groups' means onto the unit circle.

    Principal components would not do: a new topic is too small a part of the variance to show.
    """
    mean = directions[:reference_rows].mean(axis=0, dtype=np.float64)
    anchors = np.array([directions[rows].mean(axis=0) - mean for rows in groups])
    if len(anchors) == 1:  # the other direction shows how the reference spreads
        widest = PCA.fit(directions[: min(reference_rows, _FITTED_ROWS)], 1).axes
        anchors = np.concatenate([anchors, widest * lengths(anchors)])
    turns = np.arange(len(anchors)) / (len(anchors) if len(anchors) > 2 else 4)
    targets = np.column_stack([np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)])
    axes = np.linalg.pinv(anchors, rcond=0.05) @ targets
    points: Doubles = directions @ axes - mean @ axes
    return points
