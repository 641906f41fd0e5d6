"""Each response's distance to its nearest reference rows, and tests on how many are far."""

import math
from dataclasses import replace

import numpy as np
import pyarrow as pa

from driftseal.checks.calibration.history import window_numbers
from driftseal.checks.cause import Cause
from driftseal.checks.check import Arrays, Check, CheckSettings
from driftseal.checks.histogram import Histogram, Numbers
from driftseal.checks.ood import suggestion
from driftseal.checks.ood.policy import OodPolicy, OodTest
from driftseal.checks.ood.result import (
    ExtremeResponses,
    FarResponses,
    FlaggedRow,
    Neighbour,
    OodResult,
    TooFewDistinctVectors,
)
from driftseal.checks.ood.space import Space
from driftseal.checks.statement import Statement
from driftseal.checks.vectors.effect_floors import (
    calibration_windows,
    effect_floors,
    prepare_floors,
)
from driftseal.checks.vectors.ids import given_ids, row_ids, texts_at
from driftseal.checks.vectors.result import TestFigures
from driftseal.checks.vectors.usable import Vectors
from driftseal.checks.window import Window
from driftseal.detectors.neighbours.excess import Scores, count_test, tail_test
from driftseal.detectors.neighbours.extremes import extreme_test, score_bound
from driftseal.detectors.neighbours.knn import own_scores
from driftseal.detectors.neighbours.search import Index, Neighbours
from driftseal.detectors.outcome import Outcome
from driftseal.detectors.repeats import Repeats
from driftseal.rows import layout

FEATURE = "knn_distance"
_LISTED_NEIGHBOURS = 3
_NAMED_ROWS = 3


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
        pca = Space.prepare(policy, vectors.matrix)
        space = Space(pca)
        points = space.place(vectors.matrix)
        index = Index(points, policy.neighbours)
        scores = own_scores(index, groups)
        is_scored = ~np.isnan(scores) & ~space.fitted(len(scores))
        bound = score_bound(index, points.shape[1], scores[is_scored])
        trials = []
        for window in windows:
            rest = scores[is_scored & ~window]
            live = scores[is_scored & window]
            if len(rest) and len(live):
                trials.append(_test(policy, rest, live, bound))
        own = {"scores": np.sort(scores[is_scored]), "bound": np.array([bound])}
        return pca | own | prepare_floors(policy.alphas, trials)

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
        self._space = Space(prepared)
        self._index = Index(self._space.place(vectors.matrix), policy.neighbours)
        self._scores = prepared["scores"]
        self._bound = prepared["bound"].item() if "bound" in prepared else math.inf
        self._threshold = _threshold(policy, self._scores)
        self._histogram = Histogram(Numbers.of(self._scores))
        self._floors = effect_floors(policy.alphas, policy.minimum_effects, prepared)

    def measure(self, window: Window) -> OodResult:
        policy = self._policy
        live = Vectors.in_window(window, policy)
        result = OodResult(vectors=live.tally.counts, reference_vectors=self._reference_counts)
        too_few = live.tally.too_few(policy, "window", policy.minimum_live_rows)
        if self._unready or not live:
            return result.concluded(reasons=self._unready or too_few or live.tally.gaps(policy, 0))

        # Single responses are scored however few came. Only the window's verdict needs enough.
        found = self._index.search(self._space.place(live.matrix))
        scores = found.distances.mean(axis=1, dtype=np.float64)
        result = self._with_flagged_rows(result, window, live, scores, found)
        if too_few:
            return result.concluded(reasons=too_few)

        counted_scores = scores[self._repeats.counted(live.matrix).live]
        outcomes = _test(policy, self._scores, counted_scores, self._bound)
        tests = {name: TestFigures.of(outcomes[name], self._floors[name]) for name in outcomes}
        effect = max(test.effect for test in tests.values())
        drifted = [FEATURE] if any(test.drift for test in tests.values()) else []
        result = result.but(
            tests=tests,
            effect=effect,
            effects={FEATURE: effect},
            charts={FEATURE: self._histogram.chart(Numbers.of(scores))},
        )
        if drifted:
            cause = self._cause(result, window, live, scores)
            result = result.but(causes=[cause], explanations={FEATURE: cause.statement})
        return result.concluded(drifted, live.tally.gaps(policy, len(counted_scores)))

    def _cause(self, result: OodResult, window: Window, live: Vectors, scores: Scores) -> Cause:
        is_far = scores > self._threshold
        statement: Statement = _far_responses(result, len(scores))
        if [name for name, test in result.tests.items() if test.drift] == ["extreme"]:
            is_far = scores > self._scores.max()
            count = int(is_far.sum())
            statement = ExtremeResponses(
                count=count, responses=len(scores), furthest_ids=_furthest_ids(result, count)
            )
        by_position = np.full(window.rows.num_rows, np.nan)
        by_position[live.positions[is_far]] = scores[is_far].round(4)
        cause = Cause(feature=FEATURE, rows=int(is_far.sum()), statement=statement)
        return cause.shown_by(window.rows, by_position)

    def _with_flagged_rows(
        self, result: OodResult, window: Window, live: Vectors, scores: Scores, found: Neighbours
    ) -> OodResult:
        count = int((scores > self._threshold).sum())
        most_listed = self._policy.listed_rows
        if not window.is_whole:
            most_listed //= max(1, self._segment_count)
        worst = np.argsort(-scores, kind="stable")[: min(count, most_listed)]
        ids = row_ids(window.rows, live.positions[worst], live.keys[worst])
        trace_ids = texts_at(window.rows, layout.TRACE_ID, live.positions[worst])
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
        ids = row_ids(self._reference, self._positions[nearest], self._keys[nearest])
        return [
            Neighbour(id=row_id, distance=round(distance, 6))
            for row_id, distance in zip(ids, distances, strict=True)
        ]


def _far_responses(result: OodResult, responses: int) -> FarResponses:
    return FarResponses(
        flagged=result.flagged_count,
        responses=responses,
        expected=result.expected_count,
        furthest_ids=_furthest_ids(result, _NAMED_ROWS),
    )


def _furthest_ids(result: OodResult, count: int) -> list[str]:
    return given_ids([row.id for row in result.flagged[: min(count, _NAMED_ROWS)]])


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


def _test(
    policy: OodPolicy, reference: Scores, live: Scores, bound: float
) -> dict[OodTest, Outcome]:
    outcomes: dict[OodTest, Outcome] = {}
    for name, alpha in policy.alphas.items():
        if name == "count":
            outcomes[name] = count_test(reference, live, _threshold(policy, reference), alpha)
        elif name == "extreme":
            outcomes[name] = extreme_test(reference, live, alpha, bound)
        else:
            outcomes[name] = tail_test(reference, live, alpha)
    return outcomes
