"""Each response's distance to its nearest reference rows, and tests on how many are far."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from driftseal.checks.calibration.history import window_numbers
from driftseal.checks.check import Arrays, Check, CheckSettings
from driftseal.checks.histogram import Histogram, Numbers
from driftseal.checks.ood import suggestion
from driftseal.checks.ood.policy import OodPolicy, OodTest
from driftseal.checks.ood.result import (
    FarResponses,
    FlaggedRow,
    Neighbour,
    OodResult,
    TooFewDistinctVectors,
)
from driftseal.checks.vectors.effect_floors import (
    calibration_windows,
    effect_floors,
    prepare_floors,
)
from driftseal.checks.vectors.result import TestFigures
from driftseal.checks.vectors.usable import Vectors
from driftseal.checks.window import Window
from driftseal.detectors.neighbours.excess import Scores, count_test, tail_test
from driftseal.detectors.neighbours.knn import own_scores
from driftseal.detectors.neighbours.search import Index, Neighbours
from driftseal.detectors.outcome import Outcome
from driftseal.detectors.repeats import Repeats
from driftseal.detectors.samples import Indices, fingerprints
from driftseal.rows import layout

FEATURE = "knn_distance"
_LISTED_NEIGHBOURS = 3
_NAMED_ROWS = 3
_CONTENT_ID = "vector:"


class OodCheck(Check[OodPolicy]):
    method = "ood/3"
    suggest = staticmethod(suggestion.suggest)

    @classmethod
    def prepare(cls, settings: CheckSettings[OodPolicy], reference: pa.Table) -> Arrays:
        policy = settings.section
        vectors = Vectors.of(reference, policy)
        if vectors.tally.usable < _rows_needed(policy):
            return {}
        vectors = _indexed(policy, vectors, _repeats(policy, reference, vectors))
        numbers = window_numbers(reference)[vectors.positions]
        windows = calibration_windows(numbers, policy)
        # A live row has no neighbours from its own window, so a reference row must have none.
        groups = numbers if windows else np.arange(len(numbers))
        scores = own_scores(Index(vectors.matrix, policy.neighbours), groups)
        is_scored = ~np.isnan(scores)
        trials = []
        for window in windows:
            rest = scores[is_scored & ~window]
            live = scores[is_scored & window]
            if len(rest) and len(live):
                trials.append(_test(policy, rest, live))
        return {"scores": np.sort(scores[is_scored])} | prepare_floors(policy.alphas, trials)

    def __init__(
        self, settings: CheckSettings[OodPolicy], reference: pa.Table, prepared: Arrays
    ) -> None:
        policy = settings.section
        vectors = Vectors.of(reference, policy)
        self._policy = policy
        self._segment_count = sum(map(len, settings.segments.values()))
        self._reference_counts = vectors.tally.counts
        self._unready = vectors.tally.too_few(policy, "reference", _rows_needed(policy))
        if not self._unready and len(prepared.get("scores", ())) <= policy.neighbours:
            self._unready = [TooFewDistinctVectors(neighbours=policy.neighbours)]
        if self._unready:
            return
        self._repeats = _repeats(policy, reference, vectors)
        vectors = _indexed(policy, vectors, self._repeats)
        self._reference = reference
        self._positions = vectors.positions
        self._keys = vectors.keys
        self._index = Index(vectors.matrix, policy.neighbours)
        self._scores = prepared["scores"]
        self._threshold = _threshold(policy, self._scores)
        self._histogram = Histogram(Numbers.of(self._scores))
        self._floors = effect_floors(policy.alphas, policy.minimum_effects, prepared)

    def measure(self, window: Window) -> OodResult:
        policy = self._policy
        live = Vectors.of(window.rows, policy)
        result = OodResult(vectors=live.tally.counts, reference_vectors=self._reference_counts)
        too_few = live.tally.too_few(policy, "window", policy.minimum_live_rows)
        if self._unready or not live.tally.usable:
            return result.concluded(reasons=self._unready or too_few)

        # Single responses are scored however few came. Only the window's verdict needs enough.
        found = self._index.search(live.matrix)
        scores = found.distances.mean(axis=1, dtype=np.float64)
        result = self._with_flagged_rows(result, window, live, scores, found)
        if too_few:
            return result.concluded(reasons=too_few)

        counted_scores = scores[self._repeats.counted(live.matrix).live]
        outcomes = _test(policy, self._scores, counted_scores)
        tests = {name: TestFigures.of(outcomes[name], self._floors[name]) for name in outcomes}
        effect = max(test.effect for test in tests.values())
        drifted = [FEATURE] if any(test.drift for test in tests.values()) else []
        result = result.but(
            tests=tests,
            effect=effect,
            effects={FEATURE: effect},
            explanations=dict.fromkeys(drifted, _explain(result)),
            charts={FEATURE: self._histogram.chart(Numbers.of(scores))},
        )
        return result.concluded(drifted, live.tally.gaps(policy, len(counted_scores)))

    def _with_flagged_rows(
        self, result: OodResult, window: Window, live: Vectors, scores: Scores, found: Neighbours
    ) -> OodResult:
        count = int((scores > self._threshold).sum())
        most_listed = self._policy.listed_rows
        if not window.is_whole:
            most_listed //= max(1, self._segment_count)
        worst = np.argsort(-scores, kind="stable")[: min(count, most_listed)]
        ids = _row_ids(window.rows, live.positions[worst], live.keys[worst])
        trace_ids = _texts(window.rows, layout.TRACE_ID, live.positions[worst])
        flagged = []
        for at, row_id, trace_id in zip(worst, ids, trace_ids, strict=True):
            neighbours = self._neighbours(found, at)
            row = FlaggedRow(id=row_id, score=round(float(scores[at]), 6), neighbours=neighbours)
            if trace_id:
                row = row.model_copy(update={"trace_id": trace_id})
            flagged.append(row)
        return result.but(
            threshold=round(self._threshold, 6),
            flagged_count=count,
            expected_count=round(len(scores) * (1 - self._policy.percentile / 100), 2),
            flagged=flagged,
        )

    def _neighbours(self, found: Neighbours, row: int) -> list[Neighbour]:
        nearest = found.indices[row, :_LISTED_NEIGHBOURS]
        distances = found.distances[row, :_LISTED_NEIGHBOURS].tolist()
        ids = _row_ids(self._reference, self._positions[nearest], self._keys[nearest])
        return [
            Neighbour(id=row_id, distance=round(distance, 6))
            for row_id, distance in zip(ids, distances, strict=True)
        ]


def _explain(result: OodResult) -> FarResponses:
    furthest = [row.id for row in result.flagged[:_NAMED_ROWS]]
    return FarResponses(
        flagged=result.flagged_count,
        responses=result.vectors["usable"],
        expected=result.expected_count,
        furthest_ids=[row_id for row_id in furthest if not row_id.startswith(_CONTENT_ID)],
    )


def _texts(rows: pa.Table, column: str, positions: Indices) -> list[str | None]:
    if column not in rows.schema.names:
        return [None] * len(positions)
    texts: list[str | None] = rows[column].take(positions).to_pylist()
    return texts


def vector_ids(vectors: ArrayLike) -> list[str]:
    """The ids that results give these rows of a 2-D array, which has no ids of its own."""
    return _content_ids(fingerprints(np.asarray(vectors, np.float32)))


def _content_ids(keys: NDArray[np.uint64]) -> list[str]:
    return [f"{_CONTENT_ID}{key:016x}" for key in keys.tolist()]


def _row_ids(rows: pa.Table, positions: Indices, keys: NDArray[np.uint64]) -> list[str]:
    """Each row's own id, or else one made from its vector."""
    ids = _texts(rows, layout.ID, positions)
    return [given or derived for given, derived in zip(ids, _content_ids(keys), strict=True)]


def _rows_needed(policy: OodPolicy) -> int:
    return max(policy.minimum_reference_rows, policy.neighbours + 1)


def _repeats(policy: OodPolicy, reference: pa.Table, vectors: Vectors) -> Repeats:
    numbers = window_numbers(reference)[vectors.positions]
    return Repeats(vectors.matrix, numbers, _rows_needed(policy))


def _indexed(policy: OodPolicy, vectors: Vectors, repeats: Repeats) -> Vectors:
    """The reference rows among which both the reference's own rows and live ones find neighbours.

    A repeated vector is there once. A frequent one is there once for each neighbour, so that it
    scores about 0 when it comes again. Those copies are made exact, because `own_scores` leaves
    out only exact ones, and noisy ones would bring the threshold down to their noise.
    """
    is_frequent = repeats.copies > policy.neighbours
    if not is_frequent.any():
        return vectors[repeats.distinct]
    is_indexed = repeats.distinct | (is_frequent & (repeats.ranks < policy.neighbours))
    originals = repeats.originals()[is_indexed]
    return replace(vectors[is_indexed], matrix=vectors.matrix.only(originals))


def _threshold(policy: OodPolicy, reference: Scores) -> float:
    return float(np.percentile(reference, policy.percentile))


def _test(policy: OodPolicy, reference: Scores, live: Scores) -> dict[OodTest, Outcome]:
    outcomes: dict[OodTest, Outcome] = {}
    for name, alpha in policy.alphas.items():
        if name == "count":
            outcomes[name] = count_test(reference, live, _threshold(policy, reference), alpha)
        else:
            outcomes[name] = tail_test(reference, live, alpha)
    return outcomes
