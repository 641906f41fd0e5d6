"""Each other revision of the model against the stable one, within the same window.

A canary may be sent other inputs. So each row is taken by how far its outputs are from what the
surrogate predicts, and a canary's rows are compared with stable ones that have like predictions.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from driftseal.checks.cause import Cause
from driftseal.checks.causes.impact import rounded
from driftseal.checks.causes.learning import mean_distance, targets_of
from driftseal.checks.causes.surrogate import Prediction, SurrogateSource
from driftseal.checks.output.policy import RevisionsPolicy
from driftseal.checks.output.result import Departure, RevisionDiffers
from driftseal.checks.slice import Term
from driftseal.detectors.shares import change_p_value
from driftseal.rows import layout
from driftseal.rows.coded import CodedRows
from driftseal.rows.column import Mask, Places

Floats = NDArray[np.float64]

_FEWEST_ROWS = 10
_MOST_CANARIES = 5
_SAMPLE = 1_000  # of each revision
_STRATA = 8
_OPPOSITE = -0.5  # a correlation of outputs with predictions
_FEWEST_IN_STRATUM = 5  # stable rows
_QUANTILES = np.array([0.05, 0.2, 0.5, 0.8, 0.95])


class CanaryTest(NamedTuple):
    """Of one canary."""

    name: str  # as in "model_revision=v2"
    effect: float
    p_value: float  # corrected for every canary and test
    cause: Cause


class _Sample(NamedTuple):
    places: Places
    errors: Floats  # by target and row
    predictions: Floats  # of the first target


class Revisions:
    def __init__(self, reference: CodedRows, surrogate: SurrogateSource) -> None:
        self._reference = reference
        self._surrogate = surrogate

    def findings(self, live: CodedRows, policy: RevisionsPolicy) -> list[CanaryTest]:
        return [
            each
            for each in self._compare(live)
            if each.p_value < policy.alpha and each.effect >= policy.minimum_effect
        ]

    def _compare(self, live: CodedRows) -> Iterator[CanaryTest]:
        if layout.MODEL_REVISION not in live.columns:
            return
        revisions = live.texts(layout.MODEL_REVISION)
        names = revisions.names[: np.count_nonzero(revisions.counts >= _FEWEST_ROWS)]
        targets = targets_of(self._reference) if len(names) > 1 else None
        if targets is None:
            return
        known = self._reference.texts(layout.MODEL_REVISION).names
        stable = next((name for name in known if name in names), names[0])
        canaries = [name for name in names if name != stable][:_MOST_CANARIES]
        surrogate = self._surrogate()
        outputs = surrogate.outputs(live) if surrogate else _scaled(targets.of(live))
        usual = self._sample(live, revisions.equal(stable), outputs)
        for name in canaries:
            canary = self._sample(live, revisions.equal(name), outputs)
            matched = _matched(canary, usual)
            if matched is None:
                continue
            canary, weights = matched
            effect = _effect(canary.errors, usual.errors, weights)
            biases = _biases(canary.errors, usual.errors, weights).round(9)
            statement = RevisionDiffers(
                revision=name,
                stable=stable,
                rows=int(revisions.counts[revisions.places[name]]),
                effect=rounded(effect),
                allows_for_inputs=bool(surrogate and surrogate.is_usable),
                how=_departure(canary, biases, effect),
                output=targets.in_words(int(np.abs(biases).argmax())),
            )
            p_value = len(canaries) * _p_value(canary.errors, usual.errors, weights)
            cause = _cause(live, statement, canary)
            yield CanaryTest(cause.feature, statement.effect, p_value, cause)

    def _sample(self, live: CodedRows, own: Mask, outputs: Floats) -> _Sample:
        """Only rows with outputs, and with inputs that the surrogate knows."""
        places = live.sample(_SAMPLE, own & ~np.isnan(outputs[0]))
        surrogate = self._surrogate()
        if surrogate is None or not surrogate.is_usable:
            return _Sample(places, outputs[:, places], np.zeros(len(places)))
        prediction = Prediction(surrogate, live, places)
        kept = prediction.is_familiar
        errors = outputs[:, places] - prediction.outputs
        return _Sample(places[kept], errors[:, kept], prediction.outputs[0, kept])


def _scaled(outputs: Floats) -> Floats:
    """From their medians, in units of their own spread."""
    usable = np.sort(outputs[:, ~np.isnan(outputs[0])])
    if not usable.size:
        return outputs
    spread = sum(map(mean_distance, usable)) or 1.0
    scaled: Floats = (outputs - usable[:, usable.shape[1] // 2, None]) / spread
    return scaled


def _matched(canary: _Sample, stable: _Sample) -> tuple[_Sample, Floats] | None:
    """The canary's rows that have like stable rows, and weights that give those the same mix."""
    if min(len(canary.places), len(stable.places)) < _FEWEST_ROWS:
        return None
    ordered = np.sort(canary.predictions)
    edges = [ordered[0], *ordered[np.arange(1, _STRATA) * len(ordered) // _STRATA]]
    cuts = np.unique([*edges, np.nextafter(ordered[-1], np.inf)])
    strata = cuts.searchsorted(canary.predictions, "right")
    stable_strata = cuts.searchsorted(stable.predictions, "right")
    stable_sizes = np.bincount(stable_strata, minlength=len(cuts) + 1)
    kept = stable_sizes[strata] >= _FEWEST_IN_STRATUM
    if np.count_nonzero(kept) < _FEWEST_ROWS:
        return None
    shares = np.bincount(strata[kept], minlength=len(cuts) + 1) / np.count_nonzero(kept)
    weights = (shares / np.maximum(stable_sizes, 1))[stable_strata]
    return _Sample(canary.places[kept], canary.errors[:, kept], canary.predictions[kept]), weights


def _effect(canary: Floats, stable: Floats, weights: Floats) -> float:
    """How far the canary's errors lie to one side of the stable ones, or exceed them in size."""
    bias = np.abs(_biases(canary, stable, weights)).sum()
    growth = np.abs(canary).sum(axis=0).mean() - (np.abs(stable) * weights).sum()
    return float(max(bias, growth))


def _biases(canary: Floats, stable: Floats, weights: Floats) -> Floats:
    """For each target, how far the canary's errors lie above the stable ones."""
    biases: Floats = canary.mean(axis=1) - (stable * weights).sum(axis=1)
    return biases


def _departure(canary: _Sample, biases: Floats, effect: float) -> Departure:
    outputs = canary.errors[0] + canary.predictions
    with np.errstate(all="ignore"):  # without trees all predictions are equal
        if np.corrcoef(outputs, canary.predictions)[0, 1] < _OPPOSITE:
            return "opposite"
    if 2 * np.abs(biases).sum() < effect:
        return "both_ways"
    return "higher" if biases[np.abs(biases).argmax()] > 0 else "lower"


def _p_value(canary: Floats, stable: Floats, weights: Floats) -> float:
    """By the shares of errors, and of their sizes, on each side of a few pooled quantiles."""
    stable_rows = max(1, int(round(1 / (weights**2).sum(), 6)))  # Kish's effective size
    rows = canary.shape[1]
    errors = np.hstack([canary, stable])
    p_values = []
    for values in (*errors, np.abs(errors).sum(axis=0)):
        cuts = np.unique(np.sort(values)[(_QUANTILES * len(values)).astype(np.intp)])
        for beyond in (*(values > cuts[:, None]), values < cuts[-1]):
            usual = min(1.0, round(float(weights[beyond[rows:]].sum()), 9)) * stable_rows
            seen = int(np.count_nonzero(beyond[:rows]))
            p_values.append(change_p_value(usual, stable_rows, seen, rows))
    return min(p_values) * len(p_values)


def _cause(live: CodedRows, statement: RevisionDiffers, canary: _Sample) -> Cause:
    scores = np.full(live.count, np.nan)
    scores[canary.places] = np.abs(canary.errors).sum(axis=0).round(9)
    term = Term(column=layout.MODEL_REVISION, value=statement.revision)
    cause = Cause(
        feature=f"{term.column}={term.value}",
        slice=[term],
        scope="slice",
        rows=statement.rows,
        statement=statement,
        impact=statement.effect,
    )
    return cause.shown_by(live.table, scores)
