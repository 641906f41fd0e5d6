"""Any two spans of time, feature by feature."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from driftseal.contracts.errors import BadInput, DriftsealError
from driftseal.contracts.spelling import percent
from driftseal.findings.trends import reading
from driftseal.findings.trends.comparison import Difference, differences
from driftseal.findings.trends.trend import Trend
from driftseal.report.distribution import Sides
from driftseal.report.features import chart_in_words
from driftseal.web.pages.monitor.turns import turn_to_read_rows
from driftseal.web.pages.monitor.visit import Visit, newest_bins

_FIRST_FEATURES = 6
_MOST_FEATURES = 60
_SAME = 0.005  # of the rows
_NOTABLY_UNSEEN = 0.2


@dataclass(frozen=True)
class ComparedSpan:
    key: str  # of its fields in the address
    since: datetime
    until: datetime
    trends: list[Trend]
    among: int | None = None  # the windows that its trends are a sample of

    @property
    def windows(self) -> int:
        return sum(trend.windows for trend in self.trends)

    @property
    def stored(self) -> int:
        return sum(trend.stored for trend in self.trends)


def values(visit: Visit) -> dict[str, Any]:
    query = visit.query
    spans = _spans(visit)
    found = []
    problem = None
    try:
        spans = _counted(visit, spans)
        found = differences(spans[0].trends, spans[1].trends)
    except DriftsealError as error:
        problem = str(error)
    found = [each for each in found if query.shows(each.subject.feature)]
    found.sort(key=lambda each: each.subject.feature != query.feature)
    shown = found[: _MOST_FEATURES if query.more else _FIRST_FEATURES]
    return {
        "spans": spans,
        "problem": problem,
        "differences": [(each, _in_words(each)) for each in shown],
        "hidden": len(found) - len(shown),
        "sides": Sides("span A", "span B"),
    }


def _spans(visit: Visit) -> list[ComparedSpan]:
    """Unless told, the two halves of the time on the axis that has results."""
    query = visit.query
    axis = visit.axis
    first_cell = axis.cells_of(visit.first_start or axis.start, axis.end).start
    first_cell = min(first_cell, axis.cells - 2)
    middle = axis.at((first_cell + axis.cells) // 2)
    return [
        ComparedSpan("a", query.a_since or axis.at(first_cell), query.a_until or middle, []),
        ComparedSpan("b", query.b_since or middle, query.b_until or axis.end, []),
    ]


def _counted(visit: Visit, spans: list[ComparedSpan]) -> list[ComparedSpan]:
    database = visit.site.database
    whole = []
    for span in spans:
        if span.since >= span.until:
            raise BadInput(f"span {span.key.upper()} must end after it begins")
        with database.reading() as connection:
            found = reading.within(connection, visit.monitor, visit.segment, span.since, span.until)
        whole.append(replace(span, trends=found))
    if not visit.is_sampled:
        return whole
    sampled = []
    with turn_to_read_rows():
        counter = visit.slice_counter(newest_bins(whole[0].trends + whole[1].trends))
        for span in spans:
            sample = counter.sample(database, span.since, span.until)
            sampled.append(replace(span, trends=sample.trends, among=sample.among))
    return sampled


def _in_words(difference: Difference) -> str:
    change = _change_in_words(difference) if difference.moved >= _SAME else ""
    if difference.unseen < _NOTABLY_UNSEEN:
        return change or "About the same in both."
    where = "have values that are not counted apart"
    if "edges" in difference.chart:
        where = "lie beyond the histogram's ends"
    unseen = f"{percent(difference.unseen)} of the rows of both spans {where}"
    return f"{change} {unseen}, so a change among them would not show.".strip()


def _change_in_words(difference: Difference) -> str:
    gap = difference.gap
    if gap and abs(gap.after - gap.before) >= difference.moved:
        direction = "up" if gap.after > gap.before else "down"
        change = f"{direction} from {percent(gap.before)}"
        return f"{percent(gap.after)} are missing or invalid, {change}."
    return chart_in_words(difference.chart).replace("as the reference", "in both")
