"""Responses that are far from every reference row, and whether a window holds more of them than chance allows."""

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from driftseal.checks.check import Arrays, Check
from driftseal.checks.numeric import Histogram, Numbers
from driftseal.checks.vectors.ordinary import effect_floors, ordinary_effect, ordinary_windows, window_numbers
from driftseal.checks.vectors.usable import Vectors
from driftseal.checks.vectors.verdicts import judged, status
from driftseal.checks.window import Window
from driftseal.contracts.policy import Policy
from driftseal.contracts.policy.ood import OodPolicy, OodTest
from driftseal.contracts.results import Result
from driftseal.detectors.near_copies import retries
from driftseal.detectors.neighbours.excess import Scores, count_test, tail_test
from driftseal.detectors.neighbours.knn import own_scores
from driftseal.detectors.neighbours.search import Index, Neighbours
from driftseal.detectors.outcome import Outcome
from driftseal.detectors.samples import Indices, fingerprints
from driftseal.rows import layout

FEATURE = "knn_distance"
_LISTED_NEIGHBOURS, _NAMED_ROWS = 3, 3
_CONTENT_ID = "vector:"


class OodCheck(Check):
    method = "ood/3"

    @classmethod
    def prepare(cls, policy: Policy, reference: pa.Table) -> Arrays:
        assert policy.ood
        section = policy.ood
        vectors = Vectors.of(reference, section).without_retries()
        if vectors.tally.usable < _rows_needed(section) or len(vectors.matrix) <= section.neighbours:
            return {}
        numbers = window_numbers(reference, vectors.positions)
        windows = ordinary_windows(numbers, section)
        # A live row has no neighbours from its own window, so where windows are known, neither has a reference row.
        scores = own_scores(Index(vectors.matrix, section.neighbours), numbers if windows else np.arange(len(numbers)))
        scored = ~np.isnan(scores)
        trials = [
            _test(section, scores[scored & ~rows], scores[scored & rows])
            for rows in windows
            if (scored & rows).any() and (scored & ~rows).any()
        ]
        alpha = sum(section.alphas.values())
        ordinary = {name: ordinary_effect([trial[name] for trial in trials], alpha) for name in section.alphas}
        return {"scores": np.sort(scores[scored])} | {f"ordinary.{n}": np.array([e]) for n, e in ordinary.items()}

    def __init__(self, policy: Policy, reference: pa.Table, prepared: Arrays) -> None:
        assert policy.ood
        self._policy = section = policy.ood
        self._segments = sum(map(len, policy.segments.values()))
        vectors = Vectors.of(reference, section)
        self._reference_counts = vectors.tally.counts
        self._unready = vectors.tally.too_few(section, "reference", _rows_needed(section))
        if not self._unready and len(prepared.get("scores", ())) <= section.neighbours:
            self._unready = f"the reference needs more than {section.neighbours} different vectors"
        if self._unready:
            return
        vectors = vectors.without_retries()
        self._reference, self._positions, self._keys = reference, vectors.positions, vectors.keys
        self._index, self._scores = Index(vectors.matrix, section.neighbours), prepared["scores"]
        self._threshold = _threshold(section, self._scores)
        self._histogram = Histogram(Numbers.of(self._scores))
        self._floors = effect_floors(section.alphas, section.minimum_effects, prepared)

    def measure(self, window: Window) -> Result:
        policy, live = self._policy, Vectors.of(window.rows, self._policy)
        head: Result = {"vectors": live.tally.counts, "reference_vectors": self._reference_counts}
        if self._unready or not live.tally.usable:
            return head | status((), self._unready or live.tally.too_few(policy, "window", policy.minimum_live_rows))

        found = self._index.search(live.matrix)
        scores = found.distances.mean(axis=1, dtype=np.float64)
        flagged, expected = int((scores > self._threshold).sum()), len(scores) * (1 - policy.percentile / 100)
        is_whole = window.rows.num_rows == window.counts.stored
        listed = min(flagged, policy.listed_rows if is_whole else policy.listed_rows // max(1, self._segments))
        head |= {
            "threshold": round(self._threshold, 6),
            "flagged_count": flagged,
            "expected_count": round(expected, 2),
            "flagged": self._worst(window.rows, live, scores, found, listed),
        }
        # Single responses are scored however few came. Only the verdict on the window needs a number of them.
        if reason := live.tally.too_few(policy, "window", policy.minimum_live_rows):
            return head | status((), reason)

        outcomes = _test(policy, self._scores, scores[~retries(live.matrix)])
        tests = {name: judged(outcome, self._floors[name]) for name, outcome in outcomes.items()}
        effect = max(test["effect"] for test in tests.values())
        drifted = [FEATURE] if any(test["drift"] for test in tests.values()) else []
        reading = f"{flagged:,} of {len(scores):,} responses are far from the reference; chance gives {expected:,.1f}."
        if named := [row["id"] for row in head["flagged"][:_NAMED_ROWS] if not row["id"].startswith(_CONTENT_ID)]:
            reading += f" The furthest: {', '.join(named)}."
        return head | status(drifted, live.tally.doubt(policy)) | {
            "tests": tests,
            "effect": effect,
            "effects": {FEATURE: effect},
            "readings": dict.fromkeys(drifted, reading),
            "charts": {FEATURE: self._histogram.chart(Numbers.of(scores))},
        }  # fmt: skip

    def _worst(self, rows: pa.Table, live: Vectors, scores: Scores, found: Neighbours, count: int) -> list[Result]:
        worst = np.argsort(-scores, kind="stable")[:count]
        traces = rows[layout.TRACE_ID] if layout.TRACE_ID in rows.schema.names else None
        entries = []
        for at, name in zip(worst, _names(rows, live.positions[worst], live.keys[worst]), strict=True):
            nearest, distances = found.indices[at, :_LISTED_NEIGHBOURS], found.distances[at].tolist()
            ids = _names(self._reference, self._positions[nearest], self._keys[nearest])
            neighbours = [{"id": id, "distance": round(d, 6)} for id, d in zip(ids, distances, strict=False)]
            entries.append({"id": name, "score": round(float(scores[at]), 6), "neighbours": neighbours})
            if traces is not None and (trace := traces[live.positions[at]].as_py()):
                entries[-1]["trace_id"] = trace
        return entries


def vector_ids(vectors: ArrayLike) -> list[str]:
    """The ids that results give these rows of a 2-D array, which has no ids of its own."""
    return _content_ids(fingerprints(np.asarray(vectors, np.float32)))


def _content_ids(keys: NDArray[np.uint64]) -> list[str]:
    return [f"{_CONTENT_ID}{key:016x}" for key in keys.tolist()]


def _names(rows: pa.Table, positions: Indices, keys: NDArray[np.uint64]) -> list[str]:
    ids = rows[layout.ID].take(positions).to_pylist() if layout.ID in rows.schema.names else [None] * len(keys)
    return [given or derived for given, derived in zip(ids, _content_ids(keys), strict=True)]


def _rows_needed(policy: OodPolicy) -> int:
    return max(policy.minimum_reference_rows, policy.neighbours + 1)


def _threshold(policy: OodPolicy, reference: Scores) -> float:
    return float(np.percentile(reference, policy.percentile))


def _test(policy: OodPolicy, reference: Scores, live: Scores) -> dict[OodTest, Outcome]:
    cut = _threshold(policy, reference)
    return {
        name: count_test(reference, live, cut, alpha) if name == "count" else tail_test(reference, live, alpha)
        for name, alpha in policy.alphas.items()
    }


CHECK = OodCheck
