"""What is followed of a monitor's columns. It is chosen from the baseline, and signed with it."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from driftseal.checks.behaviour.result import THE_REST
from driftseal.checks.breaks.series import Floats
from driftseal.checks.check import FeatureColumns
from driftseal.checks.common_slices import LEAST_SHARE, common_slices
from driftseal.checks.features.vocabulary import seen_values
from driftseal.checks.slice import Term
from driftseal.contracts.names import ABSTAINED, FAILED, OTHER
from driftseal.detectors.rank_correlation import coarse_ranks, octiles
from driftseal.rows import layout
from driftseal.rows.coded import CodedRows
from driftseal.rows.vocabulary import Vocabulary

LARGEST = 1e100  # greater numbers count as this, so that sums stay finite

_DECILES_IN_DEVIATIONS = 2.56  # from the first decile to the ninth, of a normal distribution
_LONG_TAIL_UNITS = 4  # from the median to the last percentile
_LINEAR_UNITS = 4
_LINEAR_IF_LONG_TAILED = 1
_LEAST_CORRELATION = 0.3
_ROWS_FOR_PARTNERS = 20_000
_FOLLOWED_CATEGORIES = 16
_LONG_TAIL_SHARE = 0.005  # of the rows, in values that were seen once
_WELL_KNOWN = 10  # rows
_FEWEST_TO_SLICE = 200  # rows, in an ordinary window
_FEWEST_IN_SLICE = 10  # rows, in an ordinary window
_GREATEST_SLICE_SHARE = 0.75
_FEWEST_SAMPLED = 2_000
_SAMPLED_IN_SLICE = 100  # rows. With so many, chance moves a slice less than the least break does.
_MOST_SLICED = 800  # slices times numeric features, which bounds the size of a result
_MOST_SLICES = 200


class NumberPlan(BaseModel):
    name: str
    centre: float
    unit: float  # about a standard deviation, but without the tails
    linear_units: float  # further from the centre, a value counts by its logarithm
    least: float
    greatest: float
    mean_size: float
    partner: int | None = None  # the feature that it is most correlated with
    gap_partner: int | None = None  # the one that is most often missing with it


class CategoryPlan(BaseModel):
    name: str
    known: list[str]
    followed: list[int]  # places in `known`

    def vocabulary(self) -> Vocabulary:
        return Vocabulary([*self.known, OTHER], ignore_spelling=True)


class Plan(BaseModel):
    numbers: list[NumberPlan]
    categories: list[CategoryPlan]
    slices: list[list[Term]] = []
    sampled_rows: int = _FEWEST_SAMPLED
    """Correlations and slices are measured on at most so many of a window's rows."""


def make_plan(
    columns: FeatureColumns,
    sliced: CodedRows | None,
    segments: Mapping[str, Sequence[str]],
    window_rows: float,
) -> Plan:
    """`sliced` has the same rows, if slices are followed. `window_rows` is a window's size."""
    numeric = {name: column for name, column in columns.items() if column.type == pa.float64()}
    numbers = [_number_plan(name, column.to_numpy()) for name, column in numeric.items()]
    _choose_partners(numbers, list(numeric.values()))

    categorical = {name: column for name, column in columns.items() if name not in numeric}
    categories = []
    for name, column in categorical.items():
        categories.append(_category_plan(name, column, segments.get(name, ())))

    plan = Plan(numbers=numbers, categories=categories)
    if sliced and numbers and window_rows >= _FEWEST_TO_SLICE:
        _choose_slices(plan, sliced, window_rows)
    return plan


def _choose_slices(plan: Plan, rows: CodedRows, window_rows: float) -> None:
    names = {layout.categorical(each.name) for each in plan.categories} & rows.columns.keys()
    least_share = max(LEAST_SHARE, _FEWEST_IN_SLICE / window_rows)
    found = common_slices(rows, names, least_share, _GREATEST_SLICE_SHARE)
    for terms, share in found[: min(_MOST_SLICES, _MOST_SLICED // len(plan.numbers))]:
        plan.slices.append(terms)
        plan.sampled_rows = max(plan.sampled_rows, math.ceil(_SAMPLED_IN_SLICE / share))


def _number_plan(name: str, column: Floats) -> NumberPlan:
    values = column[np.isfinite(column)].clip(-LARGEST, LARGEST)
    if not len(values):
        values = np.zeros(1)
    quantiles = np.quantile(values, [0, 0.01, 0.1, 0.5, 0.9, 0.99, 1]).tolist()
    least, far_low, low, centre, high, far_high, greatest = quantiles
    unit = (high - low) / _DECILES_IN_DEVIATIONS
    if not unit and least < greatest:
        unit = float(values.std())
    has_long_tail = max(far_high - centre, centre - far_low) > _LONG_TAIL_UNITS * unit
    return NumberPlan(
        name=name,
        centre=centre,
        unit=max(unit or abs(centre) or 1.0, 1 / LARGEST),
        linear_units=_LINEAR_IF_LONG_TAILED if has_long_tail else _LINEAR_UNITS,
        least=least,
        greatest=greatest,
        mean_size=float(np.abs(values).mean()),
    )


def _choose_partners(numbers: list[NumberPlan], columns: list[pa.ChunkedArray]) -> None:
    if len(numbers) < 2 or not len(columns[0]):
        return
    step = 1 + len(columns[0]) // _ROWS_FOR_PARTNERS
    values = np.array([column.to_numpy()[::step] for column in columns])
    ranks = np.empty(values.shape, np.float32)
    for own_values, own_ranks in zip(values, ranks, strict=True):
        coarse_ranks(own_values, octiles(np.sort(own_values[np.isfinite(own_values)])), own_ranks)
    with np.errstate(all="ignore"):
        correlations = np.nan_to_num(np.abs(np.corrcoef(ranks)))
    gaps = np.isnan(values).astype(np.float32)
    shared_gaps = gaps @ gaps.T
    np.fill_diagonal(correlations, 0)
    np.fill_diagonal(shared_gaps, 0)
    for at, number in enumerate(numbers):
        if correlations[at].max() >= _LEAST_CORRELATION:
            number.partner = int(correlations[at].argmax())
        if 2 * shared_gaps[at].max() > gaps[at].sum():
            number.gap_partner = int(shared_gaps[at].argmax())


def _category_plan(name: str, column: pa.ChunkedArray, segments: Sequence[str]) -> CategoryPlan:
    """It follows the commonest values, and each that is a segment."""
    known = _without_long_tail(column, seen_values(column), segments)
    known += [label for label in (ABSTAINED, FAILED) if column.index(label).as_py() >= 0]
    if known == [THE_REST]:  # an LLM's share, such as "refusal", that the baseline never shows
        known.append(name)
    plan = CategoryPlan(name=name, known=known, followed=[])
    counts = plan.vocabulary().count(column).listed[:-1]
    commonest = np.argsort(-counts, kind="stable")[:_FOLLOWED_CATEGORIES].tolist()
    declared = [at for at, value in enumerate(plan.known) if value in segments]
    plan.followed = sorted({*commonest, *declared})
    return plan


def _without_long_tail(
    column: pa.ChunkedArray, values: list[str], segments: Sequence[str]
) -> list[str]:
    """Where many values were seen once, any window has new ones. So rare ones count as new."""
    counts = Vocabulary(values, ignore_spelling=True).count(column).listed
    if np.count_nonzero(counts == 1) <= _LONG_TAIL_SHARE * len(column):
        return values
    counted = zip(values, counts.tolist(), strict=True)
    return [value for value, count in counted if count >= _WELL_KNOWN or value in segments]
