"""What the baseline teaches: the plan, each series' noise and cycle, and the first memory."""

import warnings
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftseal.checks.breaks.cycles import fit_cycles, phases_of_week
from driftseal.checks.breaks.learner import Learner
from driftseal.checks.breaks.memory import Memory, pack
from driftseal.checks.breaks.numbers import commonest_shares
from driftseal.checks.breaks.plan import make_plan
from driftseal.checks.breaks.policy import BreaksPolicy
from driftseal.checks.breaks.result import Recollection
from driftseal.checks.breaks.schedule import Schedule, Silence
from driftseal.checks.breaks.series import NOISE_OF_A_SHARE, Counts, Floats, SeriesValues
from driftseal.checks.breaks.slices import STATISTICS
from driftseal.checks.breaks.summaries import Reading, SampledSlices, Summaries
from driftseal.checks.breaks.tracker import Tracker
from driftseal.checks.calibration.history import FEWEST_WINDOWS, ReferenceHistory, evenly_spaced
from driftseal.checks.check import Arrays, CheckSettings
from driftseal.contracts.canonical import sha256
from driftseal.contracts.time import WEEK, to_datetime, window_end
from driftseal.contracts.window_policy import WindowPolicy
from driftseal.rows import layout
from driftseal.rows.coded import CodedRows
from driftseal.rows.cut import window_starts

_SAMPLES = 30
_SAMPLE_ROWS = 100
_MOST_ROWS = 50_000  # from which the baseline as a whole is summarised
_LAST_WINDOWS = 200  # of a long baseline, these are all summarised
_SPREAD_WINDOWS = 800  # and so many of the others, for the cycles
_ORIGIN_LENGTH = 16
_ROOM = 1.1  # over the largest move of the baseline's windows
_WILD = 2  # limits
_SPARSE_NOISE = 3.0  # of a feature that has too few values for the samples to tell


class _Windows(NamedTuple):
    """The baseline's windows, summarised."""

    values: Floats  # a row for each
    counts: Floats
    starts: Counts | None
    numbers: Counts  # their places among all of its windows


def fit(settings: CheckSettings[BreaksPolicy], reference: pa.Table) -> Arrays:
    """The arrays that are signed with the baseline."""
    return _Fit(settings, reference).arrays()


class _Fit:
    def __init__(self, settings: CheckSettings[BreaksPolicy], reference: pa.Table) -> None:
        assert settings.window
        self._settings = settings
        self._policy = settings.section
        self._window: WindowPolicy = settings.window
        self._week = phases_of_week(settings.window)
        self._history = ReferenceHistory(reference)
        self._has_windows = len(self._history.sizes) >= FEWEST_WINDOWS
        self._random = np.random.default_rng(0)

        rows = self._history.rows
        if rows.num_rows > _MOST_ROWS:
            rows = rows.take(evenly_spaced(rows.num_rows, _MOST_ROWS))
        self._rows = rows
        columns = settings.followed_columns(rows)
        sliced = CodedRows(rows) if self._policy.slices else None
        window_rows = np.median(self._history.sizes) if self._has_windows else rows.num_rows
        plan = make_plan(columns, sliced, settings.segments, float(window_rows))
        self._summaries = Summaries(plan)

    def arrays(self) -> Arrays:
        whole = self._read(self._rows, sent=0, most_sampled=_MOST_ROWS)
        noise = self._noise(whole)
        memory = Memory.blank(len(noise))
        # Roughness depends on how close rows are in time, which only windows show.
        usual = np.where(self._summaries.of_statistics("roughness"), np.nan, whole.summary.values)
        memory.level = memory.slow_level = lowest = highest = usual
        profile = np.zeros((WEEK // self._week.step, len(noise)))
        learned = 0
        largest_moves = np.zeros(len(noise))
        starts = self._starts()

        if self._has_windows:
            windows = self._summarise_windows(starts)
            values = windows.values
            if windows.starts is not None:
                profile, offsets = fit_cycles(values, windows.starts, self._week)
                values = values - offsets
            with warnings.catch_warnings(action="ignore"):  # a series may have no value at all
                lowest = np.nanmin(values, axis=0)
                highest = np.nanmax(values, axis=0)
            memory, learned, largest_moves = self._learn(windows._replace(values=values), noise)

        bits, silence = self._schedule(starts)
        series = pack(memory.table())
        plan = self._summaries.plan.model_dump_json()
        first = Recollection(
            origin=sha256(f"{plan} {series} {self._week}".encode())[:_ORIGIN_LENGTH],
            length=self._window.length,
            windows=learned,
            summarised_at=None if starts is None else to_datetime(starts.item(-1)),
            series=series,
            schedule=pack(bits),
            silence=silence,
        )
        return {
            "plan": _as_bytes(plan),
            "memory": _as_bytes(first.model_dump_json()),
            "noise": noise,
            "largest_moves": largest_moves,
            "range": np.array([lowest, highest]),
            "cycles": profile.astype(np.float32) if profile.any() else profile[:0],
        }

    def _read(self, rows: pa.Table, sent: int, most_sampled: int = 0) -> Reading:
        columns = self._settings.followed_columns(rows)
        return self._summaries.read(CodedRows(rows), columns, sent, most_sampled)

    def _noise(self, whole: Reading) -> Floats:
        """Each series' standard error in one row, from samples of the baseline."""
        draws = self._random.integers(self._rows.num_rows, size=(_SAMPLES, _SAMPLE_ROWS))
        samples = [self._read(self._rows.take(draw), sent=0).summary for draw in draws]
        values = np.array([sample.values for sample in samples])
        counts = np.array([sample.counts for sample in samples])
        with warnings.catch_warnings(action="ignore"):
            squares = (values - np.nanmean(values, axis=0)) ** 2 * counts
            noise: Floats = np.sqrt(np.nanmean(squares, axis=0))

        summaries = self._summaries
        is_level = summaries.of_statistics(
            "low", "middle", "high", "mean", "size", "spread", "correlation"
        )
        noise[is_level & np.isnan(noise)] = _SPARSE_NOISE
        noise[~is_level] = np.fmax(noise[~is_level], NOISE_OF_A_SHARE)
        # A sample's rows are no neighbours. The mean of steps varies about as a spread does.
        noise[summaries.of_statistics("roughness")] = np.fmax(
            1, 2 * noise[summaries.of_statistics("spread")]
        )
        noise[summaries.of_statistics("rows")] = 1
        if whole.slices:
            noise[summaries.in_slice] = self._noise_in_slices(whole.slices).ravel()
        return noise

    def _noise_in_slices(self, whole: SampledSlices) -> Floats:
        """A sample has too few of a slice's rows, so these come from the whole baseline."""
        variances = np.nan_to_num(whole.moments.variance).clip(0)
        noise = np.full((*variances[:-1].shape, len(STATISTICS)), NOISE_OF_A_SHARE)
        noise[..., STATISTICS.index("mean")] = np.sqrt(variances[:-1])
        # A value with the share p fills n rows by chance as a deviation of sqrt(-2 n ln p) does.
        for number, members in enumerate(whole.members):
            commonest = commonest_shares(np.sort(whole.sample.scores[:, members], axis=1))
            surprise = -2 * np.log(np.nan_to_num(commonest, nan=1).clip(1e-3, 0.999))
            noise[number, :, STATISTICS.index("constant")] = np.pi / 2 / np.sqrt(surprise)
        return noise

    def _starts(self) -> Counts | None:
        """Of each of the baseline's windows. None unless times show them, one after another."""
        rows = self._history.rows
        if not self._has_windows or layout.EVENT_TIME not in rows.schema.names:
            return None
        times = layout.event_times(rows)[self._history.bounds[:-1]]
        starts = window_starts(times, self._window.length)
        return starts if (np.diff(starts) > 0).all() else None

    def _summarise_windows(self, starts: Counts | None) -> _Windows:
        count = len(self._history.sizes)
        numbers = np.arange(count)
        if count > _LAST_WINDOWS + _SPREAD_WINDOWS:
            earlier = evenly_spaced(count - _LAST_WINDOWS, _SPREAD_WINDOWS)
            numbers = np.concatenate([earlier, numbers[-_LAST_WINDOWS:]])
        summaries = list(self._pooled_summaries(numbers))
        values = np.array([summary.values for summary in summaries])
        counts = np.array([summary.counts for summary in summaries])
        if starts is not None:
            values[[0, -1], 0] = np.nan  # the baseline may begin and end within a window
        return _Windows(values, counts, None if starts is None else starts[numbers], numbers)

    def _pooled_summaries(self, numbers: Counts) -> Iterator[SeriesValues]:
        """The rows of thin windows go with the next, as those of live ones do."""
        bounds = self._history.bounds.tolist()
        waiting = 0  # rows
        for number in numbers.tolist():
            sent = bounds[number + 1] - bounds[number]
            waiting += sent
            if waiting < self._policy.minimum_rows:
                yield self._summaries.volume_alone(sent)
                continue
            yield self._read(
                self._history.rows.slice(bounds[number + 1] - waiting, waiting), sent
            ).summary
            waiting = 0

    def _learn(self, windows: _Windows, noise: Floats) -> tuple[Memory, int, Floats]:
        """From the baseline's last unbroken run of windows: a memory, their count, and floors.

        No move that those windows made is a break. One wild window could blind a series for good,
        so that holds only near its limit.
        """
        tracker = Tracker(self._policy, self._summaries, noise)
        learner = Learner(self._policy, self._summaries, self._window.length)
        memory = Memory.blank(len(noise))
        is_whole = len(windows.numbers) == len(self._history.sizes)
        run = slice(None) if is_whole else slice(-_LAST_WINDOWS, None)
        sizes: list[Floats] = []
        limits = []
        for values, counts in zip(windows.values[run], windows.counts[run], strict=True):
            moves = tracker.judge(memory, values, counts)
            memory = learner.learn(memory, moves, len(sizes), is_trusted=True)
            sizes.append(np.nan_to_num(np.abs(values - moves.expected)))
            limits.append(moves.limits)
        largest = _ROOM * np.max(sizes, axis=0)
        return memory, len(sizes), np.minimum(largest, _WILD * np.median(limits, axis=0))

    def _schedule(self, starts: Counts | None) -> tuple[Floats, Silence]:
        schedule = Schedule(self._week, self._window.length, None, Silence())
        silence = Silence()
        if starts is None:
            return schedule.bits, silence
        sizes = dict(zip(starts.tolist(), self._history.sizes.tolist(), strict=True))
        for start in _with_empty_windows(starts, self._window.length):
            silence = schedule.take(start, sizes.get(start, 0))
        return schedule.bits, silence


def _with_empty_windows(starts: Counts, length: int) -> Iterator[int]:
    """Of the last weeks. A longer gap than a week is a hole in the baseline, and is skipped."""
    recent = starts[starts >= starts[-1] - max(3 * WEEK, 3 * length)].tolist()
    for start, following in pairwise(recent):
        yield start
        empty = window_end(start, length)
        while empty < following <= start + WEEK:
            yield empty
            empty = window_end(empty, length)
    yield recent[-1]


def _as_bytes(text: str) -> NDArray[np.uint8]:
    return np.frombuffer(text.encode(), np.uint8)
