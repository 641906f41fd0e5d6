"""What all views of a monitor's page share: its standing, its policy, and the time and slice."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from sqlalchemy import select

from driftseal.contracts.errors import BadEvidence, NotFound, Unavailable
from driftseal.contracts.names import MISSING, OTHER, WHOLE_WINDOW
from driftseal.findings.trends import reading, tiers
from driftseal.findings.trends.bins import Bins
from driftseal.findings.trends.legend import CheckedFeature
from driftseal.findings.trends.slice_syntax import parse_slice
from driftseal.findings.trends.slices import SliceCounter
from driftseal.findings.trends.trend import Trend
from driftseal.findings.triage import fleet, queue
from driftseal.infra.access import Principal
from driftseal.infra.access.scope import Scope
from driftseal.infra.database.tables import monitors
from driftseal.infra.evidence.documents import PublishedPolicy
from driftseal.report.axis import RANGES, Axis, Range
from driftseal.web.context import Installation
from driftseal.web.pages.monitor.query import MonitorPageQuery

_WINDOWS_AT_FIRST = 750  # so a month of hourly ones
_MOST_OFFERED_SLICES = 300
_MOST_CASES = 6


class LearningProgress(NamedTuple):
    learned: timedelta
    needed: timedelta


class Visit:
    def __init__(
        self, site: Installation, who: Principal, monitor: str, query: MonitorPageQuery
    ) -> None:
        """Raises `NotFound` alike for a monitor that is unknown and one that they may not see."""
        if not (monitor and monitor.isprintable() and who.may("read", monitor)):
            raise NotFound("there is no such monitor")
        self.site = site
        self.monitor = monitor
        self.query = query
        self.now = datetime.now(UTC)
        columns = monitors.c["policy", "stage", "last_until", "learning_since"]
        with site.database.reading() as connection:
            row = connection.execute(select(*columns).filter_by(name=monitor)).first()
            if row is None:
                raise NotFound("there is no such monitor")
            self.state = fleet.state_of(connection, monitor, self.now)
            self.cases = queue.list_cases(
                connection, queue.OPEN, Scope((monitor,)), _MOST_CASES, as_incidents=True
            )
            self.first_start = reading.first_start(connection, monitor)
        self._row = row
        self.measured_until: datetime | None = row.last_until
        self.published: PublishedPolicy | None = None
        self.policy_problem = "no policy is published"
        if row.policy:
            try:
                self.published = site.archive.policy(monitor, row.policy).document
            except (BadEvidence, Unavailable) as error:
                self.policy_problem = f"its policy cannot be read: {error}"

    def require_policy(self) -> PublishedPolicy:
        if self.published is None:
            raise NotFound(self.policy_problem)
        return self.published

    @property
    def window_length(self) -> timedelta:
        rules = self.published.policy.window if self.published else None
        return timedelta(microseconds=rules.length) if rules else tiers.PERIODS[tiers.HOURLY]

    @property
    def progress(self) -> LearningProgress | None:
        """None unless it is learning."""
        section = self.published.policy.learning if self.published else None
        if section is None or self._row.stage != "learning":
            return None
        since = self._row.learning_since
        learned = self.measured_until - since if since else timedelta()
        return LearningProgress(learned, timedelta(microseconds=section.period))

    # Time

    @cached_property
    def range(self) -> Range:
        """Unless told, the shortest that shows all its windows, or enough of them."""
        if self.query.range:
            return self.query.range
        wanted = _WINDOWS_AT_FIRST * self.window_length
        if self.first_start and self.measured_until:
            wanted = min(wanted, self.measured_until - self.first_start)
        lengths = {name: cells * cell for name, (cells, cell) in RANGES.items()}
        return next((name for name, length in lengths.items() if 1.05 * length >= wanted), "1y")

    @cached_property
    def axis(self) -> Axis:
        """Unless told, it ends with the newest result. It starts no earlier than the first."""
        axis = Axis.ending(self.query.until or self.measured_until or self.now, self.range)
        if self.first_start and self.first_start < axis.end:
            return axis.without_time_before(self.first_start)
        return axis

    @property
    def later_end(self) -> datetime:
        """Where the axis ends one whole range later."""
        cells, cell = RANGES[self.range]
        return self.axis.end + cells * cell

    def trends(self) -> list[Trend]:
        """Those of its segment that lie on the axis."""
        axis = self.axis
        tier = tiers.coarsest_for(axis.cell)
        since = axis.start - min(self.window_length, timedelta(days=366))
        if tier != tiers.SHORT:
            since = tiers.period_start(since, tier)
        with self.site.database.reading() as connection:
            found = reading.over_time(connection, self.monitor, self.segment, since, axis.end, tier)
        return [trend for trend in found if axis.cells_of(trend.since, trend.until).stop]

    # Slices

    @cached_property
    def segments(self) -> list[str]:
        declared = self.published.policy.segments if self.published else {}
        return [f"{column}={value}" for column, values in declared.items() for value in values]

    @property
    def segment(self) -> str:
        """The slice, if it has verdicts of its own."""
        return self.query.slice if self.query.slice in self.segments else WHOLE_WINDOW

    @property
    def is_sampled(self) -> bool:
        """Whether the slice must be counted from stored rows."""
        return bool(self.query.slice) and self.query.slice not in self.segments

    @property
    def offered_slices(self) -> list[str]:
        section = self.published.policy.input if self.published else None
        offered = dict.fromkeys(self.segments)
        for column, values in section.categories.items() if section else ():
            offered |= {f"{column}={own}": None for own in values if own not in (MISSING, OTHER)}
        return list(offered)[:_MOST_OFFERED_SLICES]

    def slice_counter(self, bins: dict[CheckedFeature, Bins]) -> SliceCounter:
        """Raises `BadInput` if the address names no slice, and else as `SliceCounter` does."""
        published = self.require_policy()
        terms = parse_slice(self.query.slice, published.policy)
        return SliceCounter(self.site.archive, published, terms, bins)


def newest_bins(trends: Sequence[Trend]) -> dict[CheckedFeature, Bins]:
    """The trends are in order of time."""
    legends = reversed(dict.fromkeys(trend.legend for trend in reversed(trends)))
    return {subject: bins for each in legends for subject, bins in each.subjects.items() if bins}
