"""What one segment's features did in a window, or in several together."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from driftseal import report
from driftseal.checks.coverage.result import CoverageResult
from driftseal.checks.result import Result, model_revisions
from driftseal.contracts.names import BREAKS, COVERAGE, SUPPORTING_CHECKS, VOLUME, WHOLE_WINDOW
from driftseal.findings.trends.bins import Bins, binned
from driftseal.findings.trends.legend import CheckedFeature, Legend
from driftseal.findings.trends.packing import Integers, pack, unpack
from driftseal.infra.evidence.documents import Verdict
from driftseal.report.features import feature_states

# A subject's states: its largest effect, and then in how many windows each of these was so.
EFFECT, DRIFTED, BROKE, UNMEASURED = range(4)
EFFECT_STEPS = 1_000

_STATE_COUNT = 4
_MOST_REVISIONS = 8


@dataclass(frozen=True, slots=True)
class Trend:
    legend: Legend
    segment: str
    since: datetime
    until: datetime
    sequence: int | None  # None in a fold of several windows
    windows: int
    gaps: int  # windows in which some check or feature got no verdict
    stored: int  # rows
    missed: int  # rows that were lost, rejected or too late
    revisions: list[str]  # of the model
    states: bytes
    counts: bytes

    def subject_states(self) -> Integers:
        """A row for each of EFFECT, DRIFTED, BROKE and UNMEASURED, and a column a subject."""
        subjects = len(self.legend.subjects)
        return unpack(self.states, _STATE_COUNT * subjects).reshape(_STATE_COUNT, subjects)

    def all_counts(self) -> Integers:
        return unpack(self.counts, self.legend.bin_count)

    def counts_of(self, subject: CheckedFeature) -> Integers:
        return unpack(self.counts, self.legend.bin_count, self.legend.places[subject])


def trends_of(verdict: Verdict) -> Iterator[Trend]:
    """One for each segment."""
    by_segment = defaultdict(list)
    for result in verdict.results:
        by_segment[result.segment].append(result)
    whole = by_segment.get(WHOLE_WINDOW, [])
    is_covered = not any(each.check == COVERAGE and each.reasons for each in whole)
    for segment, results in by_segment.items():
        states = _states(results, is_covered)
        subjects, counts = _counts(results, list(states))
        has_gap = any(map(_is_gap, results)) or any(own[UNMEASURED] for own in states.values())
        yield Trend(
            segment=segment,
            since=verdict.window.start,
            until=verdict.window.end,
            sequence=verdict.sequence,
            windows=1,
            gaps=int(has_gap),
            stored=results[0].rows,
            missed=_missed(results[0]),
            revisions=sorted(model_revisions(verdict.results))[:_MOST_REVISIONS],
            states=pack(np.array(list(states.values()), np.int64).T.ravel()),
            counts=pack(np.array(counts, np.int64)),
            legend=Legend(verdict.policy, subjects),
        )


def folded(parts: Sequence[Trend]) -> Trend:
    """All of them as one. They have the same segment and legend."""
    each_states = np.array([part.subject_states() for part in parts])
    states = each_states.sum(axis=0)
    states[EFFECT] = each_states[:, EFFECT].max(axis=0)
    return Trend(
        segment=parts[0].segment,
        since=min(part.since for part in parts),
        until=max(part.until for part in parts),
        sequence=None,
        windows=sum(part.windows for part in parts),
        gaps=sum(part.gaps for part in parts),
        stored=sum(part.stored for part in parts),
        missed=sum(part.missed for part in parts),
        revisions=sorted({name for part in parts for name in part.revisions})[:_MOST_REVISIONS],
        states=pack(states.ravel()),
        counts=pack(np.sum([part.all_counts() for part in parts], axis=0)),
        legend=parts[0].legend,
    )


def _states(results: Sequence[Result], is_covered: bool) -> dict[CheckedFeature, list[int]]:
    """Rows that wait to be judged with a later window's are left to that window.

    No feature is clean unless the window `is_covered`, though another of its check drifted.
    """
    states = {}
    by_name: dict[str, CheckedFeature] = {}
    for result in results:
        if result.check in SUPPORTING_CHECKS:
            continue
        for feature, state in feature_states(result).items():
            subject = CheckedFeature(result.check, feature)
            # The breaks check names the second of two namesakes with its check.
            by_name[f"{result.check}.{feature}" if feature in by_name else feature] = subject
            if report.state(result) != "waiting":
                has_verdict = state == "drifting" or (state == "clean" and is_covered)
                flags = state == "drifting", False, not has_verdict
                states[subject] = [_effect(result, feature), *flags]

    # These checks find fault with other checks' features, or with the volume.
    for result in results:
        if result.check not in SUPPORTING_CHECKS:
            continue
        for feature in result.finding_features:
            check = COVERAGE if feature == VOLUME else result.check
            subject = by_name.get(feature, CheckedFeature(check, feature))
            own = states.setdefault(subject, [0] * _STATE_COUNT)
            own[EFFECT] = max(own[EFFECT], _effect(result, feature))
            own[BROKE if result.check == BREAKS else DRIFTED] = 1
    return states


def _counts(
    results: Sequence[Result], subjects: Sequence[CheckedFeature]
) -> tuple[dict[CheckedFeature, Bins | None], list[int]]:
    by_check = {result.check: result for result in results}
    all_bins: dict[CheckedFeature, Bins | None] = dict.fromkeys(subjects)
    counts = []
    for subject in subjects:
        result = by_check.get(subject.check)
        found = binned(result, subject.feature) if result else None
        if found:
            all_bins[subject] = found[0]
            counts += found[1]
    return all_bins, counts


def _effect(result: Result, feature: str) -> int:
    return round(EFFECT_STEPS * max(0.0, result.effects.get(feature, 0.0)))


def _is_gap(result: Result) -> bool:
    return result.finding_status == "UNKNOWN" and not result.is_waiting


def _missed(result: Result) -> int:
    if not (isinstance(result, CoverageResult) and result.counts):
        return 0
    return result.counts.lost + result.counts.too_late + sum(result.counts.rejected.values())
