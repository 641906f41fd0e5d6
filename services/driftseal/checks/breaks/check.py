"""Judges a window against the memory that the window before it left."""

import math
from datetime import datetime

import numpy as np
import pyarrow as pa

from driftseal.checks.breaks import fitting, suggestion
from driftseal.checks.breaks.cycles import phases_of_week
from driftseal.checks.breaks.description import Break, Description
from driftseal.checks.breaks.evidence import with_breaks
from driftseal.checks.breaks.learner import Learner
from driftseal.checks.breaks.memory import Memory, pack, unpack
from driftseal.checks.breaks.plan import Plan
from driftseal.checks.breaks.policy import BreaksPolicy
from driftseal.checks.breaks.result import BreaksResult, Recollection
from driftseal.checks.breaks.schedule import Schedule
from driftseal.checks.breaks.series import Floats, SeriesValues
from driftseal.checks.breaks.summaries import Summaries
from driftseal.checks.breaks.tracker import Moves, Tracker
from driftseal.checks.check import Arrays, Check, CheckSettings
from driftseal.checks.reasons import too_few
from driftseal.checks.window import Window
from driftseal.contracts.time import DAY, to_instant, window_end, window_start

# After a gap this long, in both, the last level says little about the next window.
_STALE_WINDOWS = 4
_STALE_TIME = 4 * DAY
_MOST_COUNTED = 10_000  # windows. From there on the count makes no difference.


class BreaksCheck(Check[BreaksPolicy]):
    method = "breaks/1"
    suggest = staticmethod(suggestion.suggest)

    @classmethod
    def prepare(cls, settings: CheckSettings[BreaksPolicy], reference: pa.Table) -> Arrays:
        return fitting.fit(settings, reference)

    def __init__(
        self, settings: CheckSettings[BreaksPolicy], reference: pa.Table, prepared: Arrays
    ) -> None:
        assert settings.window
        self._policy = settings.section
        self._followed_columns = settings.followed_columns
        self._length = settings.window.length
        self._is_of_runs = settings.window.clock == "run"
        self._week = phases_of_week(settings.window)
        self._summaries = Summaries(Plan.model_validate_json(prepared["plan"].tobytes()))
        noise = prepared["noise"]
        self._tracker = Tracker(self._policy, self._summaries, noise, prepared["largest_moves"])
        self._learner = Learner(self._policy, self._summaries, self._length)
        self._reference_rows = max(1, reference.num_rows)
        self._is_segment = np.array([
            each.statistic == "share" and each.other in settings.segments.get(each.feature, ())
            for each in self._summaries.series
        ])  # fmt: skip
        self._first = Recollection.model_validate_json(prepared["memory"].tobytes())
        self._range = prepared["range"]
        self._cycles = prepared["cycles"]

    def measure(self, window: Window) -> BreaksResult:
        assert window.start
        start = to_instant(window.start)
        recalled = self._recall(window)
        counts = window.counts
        sent = counts.received - counts.duplicate + counts.lost
        schedule = Schedule(self._week, self._length, unpack(recalled.schedule), recalled.silence)
        silence = schedule.take(start, sent)
        expects_traffic = sent > 0 or silence.surprise >= -math.log2(self._policy.alpha)

        shortage = too_few("window", "rows", window.rows.num_rows, self._policy.minimum_rows)
        volume = sent if self._shows_volume(window, recalled) else 0
        reading = None
        summary = self._summaries.volume_alone(volume)
        if not shortage:
            columns = self._followed_columns(window.rows)
            reading = self._summaries.read(window.coded, columns, volume)
            summary = reading.summary

        memory = Memory.of_table(unpack(recalled.series))
        is_stale = self._is_stale(recalled.summarised_at, start)
        offsets = self._offsets(start, summary.values - memory.level)
        moves = self._judge(recalled, memory, summary, offsets, is_stale)
        learned = self._learner.learn(memory, moves, recalled.windows)
        breaks = Description(self._summaries, reading, memory, moves, offsets).breaks()
        if is_stale:
            breaks = {feature: list(map(_against_baseline, own)) for feature, own in breaks.items()}

        stays_stale = shortage or (is_stale and learned.held.any())
        remembered = Recollection(
            origin=recalled.origin,
            length=self._length,
            windows=min(_MOST_COUNTED, recalled.windows + (1 if sent else 0)),
            summarised_at=recalled.summarised_at if stays_stale else window.start,
            seeks_levels=recalled.seeks_levels and bool(shortage),
            series=pack(learned.table()),
            schedule=pack(schedule.bits),
            silence=silence,
        )
        result = BreaksResult(expects_traffic=expects_traffic, memory=remembered)
        sampled_rows = self._summaries.plan.sampled_rows
        if reading and self._summaries.is_sampled and reading.rows.count > sampled_rows:
            result = result.but(sampled_rows=sampled_rows)
        result = with_breaks(result, breaks, self._summaries, reading, window.rows)
        return result.concluded(breaks, shortage)

    def _judge(
        self,
        recalled: Recollection,
        memory: Memory,
        summary: SeriesValues,
        offsets: Floats,
        is_stale: bool,
    ) -> Moves:
        known = None
        counts = summary.counts
        if is_stale:  # then any level that the baseline had is expected, and as sure as its rows
            known = self._range
            counts = counts / (1 + counts / self._reference_rows)
        if recalled.seeks_levels:  # the traffic may have drifted far under the policy before
            any_level = np.array([[-np.inf], [np.inf]])
            known = np.where(self._tracker.is_defect, self._range, any_level)
        is_gone = self._is_segment & (summary.values == 0)
        return self._tracker.judge(memory, summary.values - offsets, counts, known, is_gone)

    def _recall(self, window: Window) -> Recollection:
        """A new baseline starts from its own memory, and keeps the schedule."""
        previous = window.previous
        if not isinstance(previous, BreaksResult) or not previous.memory:
            return self._first
        memory = previous.memory
        if memory.origin == self._first.origin:
            return memory
        # A break that is going on must still stand out, so it is judged by the baseline.
        changes: dict[str, object] = {"seeks_levels": not previous.finding_features}
        if memory.length == self._first.length:
            changes |= {"schedule": memory.schedule}
        silence = memory.silence.model_copy(update={"is_silent": True, "step": None})
        return self._first.model_copy(update=changes | {"silence": silence})

    def _shows_volume(self, window: Window, recalled: Recollection) -> bool:
        """Traffic may have begun within it, and a new policy or a pause may have cut it short."""
        assert window.start and window.end
        if self._is_of_runs:
            return True
        start = to_instant(window.start)
        is_whole = window_start(start, self._length) == start
        is_whole &= window_end(start, self._length) == to_instant(window.end)
        return is_whole and recalled is not self._first and not recalled.silence.is_silent

    def _offsets(self, start: int, moves: Floats) -> Floats:
        """Each series' cycle. Where summer time leaves the hour in doubt, the nearest stands."""
        if not len(self._cycles):
            return np.zeros(len(moves))
        possible = self._cycles[self._week.at_instant(start)].astype(np.float64)
        nearest = np.abs(np.nan_to_num(moves) - possible).argmin(axis=0)
        offsets: Floats = possible[nearest, np.arange(len(moves))]
        return offsets

    def _is_stale(self, summarised_at: datetime | None, start: int) -> bool:
        if summarised_at is None:
            return True
        gap = abs(start - to_instant(summarised_at))
        return gap > max(_STALE_WINDOWS * self._length, _STALE_TIME)


def _against_baseline(found: Break) -> Break:
    statement = found.statement.model_copy(update={"is_against_baseline": True})
    return found._replace(statement=statement)
