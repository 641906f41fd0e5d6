"""A monitor's next summary, from its last and the windows that go. No I/O."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime
from operator import attrgetter
from typing import NamedTuple

from driftseal.checks.result import FindingStatus
from driftseal.contracts.errors import BadEvidence
from driftseal.contracts.windows import Counts, WindowId
from driftseal.infra.evidence import Signed, paths
from driftseal.infra.evidence.documents import Manifest, Period, Stretch, Summary, Totals


class SoundWindow(NamedTuple):
    """One whose evidence has just been verified."""

    manifests: list[Signed[Manifest]]  # oldest first
    status: FindingStatus | None  # of its newest verdict. None if only its rows go.

    @property
    def id(self) -> WindowId:
        return self.manifests[0].document.window


def next_summary(
    last: Summary | None, going: Sequence[SoundWindow], kept: Sequence[datetime], now: datetime
) -> Summary:
    """`kept` has the starts of the windows that keep their rows, in order.

    Raises `BadEvidence` if the folded manifests do not link, since a summary would hide that.
    """
    monitor = going[0].id.monitor
    last = last or Summary(monitor=monitor, number=-1, signed_at=now)
    folded = [window for window in going if window.status]
    stretches = [_stretch_of(signed) for window in folded for signed in window.manifests]
    periods = [Period(since=window.id.start, until=window.id.end) for window in going]
    ends = [last.folded_until, *(window.id.end for window in folded)]
    return Summary(
        monitor=monitor,
        number=last.number + 1,
        signed_at=now,
        stretches=_joined_stretches(monitor, [*last.stretches, *stretches]),
        folded_until=max(filter(None, ends), default=None),
        totals=_added(last.totals, folded),
        without_rows=_joined_periods([*last.without_rows, *periods], kept),
    )


def _stretch_of(signed: Signed[Manifest]) -> Stretch:
    sequence = signed.document.sequence
    previous = signed.document.previous
    return Stretch(first=sequence, last=sequence, previous=previous, head=signed.digest)


def _joined_stretches(monitor: str, stretches: Iterable[Stretch]) -> list[Stretch]:
    joined: list[Stretch] = []
    for stretch in sorted(stretches, key=attrgetter("first")):
        if not joined or stretch.first != joined[-1].last + 1:
            joined.append(stretch)
        elif stretch.previous == joined[-1].head:
            joined[-1] = joined[-1].model_copy(update={"last": stretch.last, "head": stretch.head})
        else:
            path = paths.manifest(monitor, stretch.first)
            raise BadEvidence(f"{path} does not follow the manifest before it")
    return joined


def _joined_periods(periods: Iterable[Period], kept: Sequence[datetime]) -> list[Period]:
    """Two become one unless a window between them keeps its rows."""
    by_gap: dict[int, Period] = {}
    for period in sorted(periods, key=attrgetter("since")):
        gap = bisect_left(kept, period.since)
        earlier = by_gap.get(gap, period)
        by_gap[gap] = Period(since=earlier.since, until=max(earlier.until, period.until))
    return list(by_gap.values())


def _added(totals: Totals, folded: Sequence[SoundWindow]) -> Totals:
    """A revision's counts replace those of the one before it."""
    newest = [window.manifests[-1].document for window in folded]
    completeness = Counter(totals.completeness)
    completeness.update(manifest.attestation.completeness for manifest in newest)
    verdicts = Counter(totals.verdicts)
    verdicts.update(str(window.status) for window in folded)
    return Totals(
        windows=totals.windows + len(folded),
        revisions=totals.revisions + sum(len(window.manifests) - 1 for window in folded),
        counts=_sum_of([totals.counts, *(manifest.counts for manifest in newest)]),
        completeness=completeness,
        verdicts=verdicts,
    )


def _sum_of(all_counts: Iterable[Counts]) -> Counts:
    sums = Counter[str]()
    rejected = Counter[str]()
    for counts in all_counts:
        sums.update(counts.model_dump(exclude={"rejected"}))
        rejected.update(counts.rejected)
    return Counts(**sums, rejected=rejected)
