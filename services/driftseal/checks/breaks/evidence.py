"""What a person sees of a break: its sentence, and the rows that show it."""

import numpy as np
import pyarrow as pa

from driftseal.checks.breaks.description import Break
from driftseal.checks.breaks.result import BreaksResult, Broke
from driftseal.checks.breaks.series import WHOLE, Floats, Mask
from driftseal.checks.breaks.summaries import Reading, Summaries
from driftseal.checks.cause import Cause

_MOST_CAUSES = 8


def with_breaks(
    result: BreaksResult,
    breaks: dict[str, list[Break]],
    summaries: Summaries,
    reading: Reading | None,
    rows: pa.Table,
) -> BreaksResult:
    """A copy of the result with each break's figures. The largest ones get a cause."""
    effects = {feature: max(each.effect for each in own) for feature, own in breaks.items()}
    result = result.but(effect=max(effects.values(), default=0.0))
    if not breaks:
        return result
    largest_first = sorted(effects, key=lambda name: (-effects[name], name))
    found = [each for feature in largest_first for each in breaks[feature]]
    return result.but(
        effects=effects,
        breaks=[each.statement for each in found],
        explanations={feature: own[0].statement for feature, own in breaks.items()},
        causes=[_cause(each, summaries, reading, rows) for each in found[:_MOST_CAUSES]],
    )


def _cause(found: Break, summaries: Summaries, reading: Reading | None, rows: pa.Table) -> Cause:
    broke = found.statement
    cause = Cause(feature=broke.feature, slice=broke.slice, rows=broke.rows, statement=broke)
    if reading is None or broke.statistic == "rows":
        return cause
    scores = _scores(summaries, reading, broke.feature, broke)
    if found.slice != WHOLE:
        is_member = np.zeros(len(scores), np.bool_)
        is_member[summaries.rows_of_slice(reading, found.slice)] = True
        scores = np.where(is_member, scores, np.nan)
    return cause.shown_by(rows, scores)


def _scores(summaries: Summaries, reading: Reading, feature: str, broke: Broke) -> Floats:
    """How well each row shows the break. NaN rules a row out."""
    number = summaries.feature_numbers[feature]
    if number >= len(summaries.plan.numbers):
        return _only(
            _shows_category(summaries, reading, number - len(summaries.plan.numbers), broke)
        )

    raw = reading.numbers[number].numbers
    scores = summaries.numbers.scores(raw, number)
    match broke.statistic:
        case "missing" | "missing_alone":
            return _only(np.isnan(scores))
        case "invalid":
            return _only(np.isinf(raw))
        case "commonest" | "constant":
            values, counts = np.unique(scores, return_counts=True, equal_nan=False)
            commonest = broke.live if broke.slice else values[counts.argmax()]
            return _only(np.isclose(raw if broke.slice else scores, commonest, rtol=1e-4))
        case "low" | "middle" | "high" | "mean" | "size":
            return scores if broke.live > broke.recent else -scores
    return np.abs(scores)


def _shows_category(summaries: Summaries, reading: Reading, number: int, broke: Broke) -> Mask:
    known = summaries.plan.categories[number].known
    counted = reading.categories[number]
    codes = counted.places[counted.rows]
    if broke.statistic != "share" or broke.other is None:
        is_unknown: Mask = codes == len(known)  # unlisted, missing or invalid
        return is_unknown
    has_value: Mask = codes == known.index(broke.other)
    return has_value if broke.live > broke.recent else ~has_value


def _only(shows_it: Mask) -> Floats:
    return np.where(shows_it, 1.0, np.nan)
