"""The first view: a heat map of all features, and one feature against its baseline."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from driftseal.contracts.errors import BadEvidence, DriftsealError, Unavailable
from driftseal.contracts.names import SUPPORTING_CHECKS
from driftseal.contracts.spelling import counted
from driftseal.findings.trends.course import course_of, labels_of, traffic_of
from driftseal.findings.trends.heat import FeatureHeat, heat_of
from driftseal.findings.trends.trend import Trend
from driftseal.report import course, lanes
from driftseal.report.heat_map import heat_row
from driftseal.report.labels import fitted
from driftseal.web.pages.monitor.query import MonitorPageQuery
from driftseal.web.pages.monitor.turns import turn_to_read_rows
from driftseal.web.pages.monitor.visit import Visit, newest_bins

_FIRST_FEATURES = 12
_NAME_PIXELS = 190


def values(visit: Visit) -> dict[str, Any]:
    axis = visit.axis
    trends = visit.trends()
    heat = heat_of(trends, axis)
    matching = [each for each in heat if visit.query.shows(each.subject.feature)]
    chosen = _chosen(heat, visit.query) if visit.query.feature else next(iter(matching), None)
    shown = matching if visit.query.more else matching[:_FIRST_FEATURES]
    if chosen and not any(each is chosen for each in shown):
        shown = [*shown, chosen]
    names = fitted([each.subject.feature for each in shown], _NAME_PIXELS)
    labelled = _labelled_runs(visit, trends)
    return {
        "windows": sum(trend.windows for trend in trends),
        "gaps": sum(trend.gaps for trend in trends),
        "stored": sum(trend.stored for trend in trends),
        "heat": heat,
        "rows": [
            (each, name, heat_row(each.cells)) for each, name in zip(shown, names, strict=True)
        ],
        "hidden": max(0, len(matching) - len(shown)),
        "dates": lanes.dates(axis),
        "traffic": lanes.traffic_lane(traffic_of(trends, axis)),
        "labels": {
            name: lanes.label_lane(name, runs, axis.cells)
            for name, runs in labelled.items()
            if runs
        },
        "changes": lanes.changes(list(labelled.values()), axis.cells),
        "chosen": chosen,
        **(_feature_values(visit, trends, chosen) if chosen else {}),
    }


def _chosen(heat: Sequence[FeatureHeat], query: MonitorPageQuery) -> FeatureHeat | None:
    named = (each for each in heat if each.subject.feature == query.feature)
    return next((each for each in named if query.check in ("", each.subject.check)), None)


def _labelled_runs(visit: Visit, trends: Sequence[Trend]) -> dict[str, list[lanes.LabelledCells]]:
    @cache
    def version(digest: str) -> str:
        try:
            policy = visit.site.archive.policy(visit.monitor, digest).document.policy
        except (BadEvidence, Unavailable):
            return "unverified"
        return f"v{policy.version}"

    revisions = labels_of(trends, visit.axis, lambda trend: trend.revisions)
    policies = labels_of(trends, visit.axis, lambda trend: [trend.legend.policy])
    return {
        "Model": lanes.runs([" + ".join(sorted(names)) for names in revisions]),
        "Policy": lanes.runs([version(digests[-1]) if digests else "" for digests in policies]),
    }


def _feature_values(visit: Visit, trends: Sequence[Trend], chosen: FeatureHeat) -> dict[str, Any]:
    subject = chosen.subject
    bins = newest_bins(trends).get(subject)
    sample = None
    problem = None
    if visit.is_sampled and bins:
        try:
            with turn_to_read_rows():
                counter = visit.slice_counter({subject: bins})
                sample = counter.sample(visit.site.database, visit.axis.start, visit.axis.end)
        except DriftsealError as error:
            problem = str(error)
        trends = sample.trends if sample else []
    stretches = course_of(trends, visit.axis, subject)
    shares = course.share_lanes(stretches)
    return {
        "record": " ".join(_record_in_words(chosen)),
        "sample": sample,
        "problem": problem,
        "quantiles": course.quantile_chart(subject.feature, stretches),
        "shares": [(lane, course.share_chart(lane)) for lane in shares[: course.MOST_SHARES]],
        "hidden_shares": len(shares[course.MOST_SHARES :]),
        "effects": None if bins else course.effect_chart(subject.feature, chosen.cells),
    }


def _record_in_words(heat: FeatureHeat) -> Iterator[str]:
    if heat.subject.check in SUPPORTING_CHECKS:  # it is named only where something is wrong
        if heat.drifted:
            yield f"Drifted in {counted(heat.drifted, 'window')}."
    elif heat.judged:
        yield f"Drifted in {heat.drifted:,} of the {counted(heat.judged, 'window')} that judged it."
        if heat.unjudged:
            yield f"{heat.unjudged:,} more gave no verdict."
    else:
        yield "No window gave a verdict on it."
    if heat.broke:
        yield f"Changed suddenly in {counted(heat.broke, 'window')}."
    if heat.judged or heat.broke:
        yield f"Its largest effect was {heat.largest_effect:.2f}."
