"""Judges a window's behaviour, and whether enough of its responses could be compared."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa

from driftseal.checks.approval import FewCompared, ModelNotApproved, unapproved
from driftseal.checks.behaviour import suggestion
from driftseal.checks.behaviour.comparison import Comparison
from driftseal.checks.behaviour.counts import COLUMNS, ResponseCounts
from driftseal.checks.behaviour.marks import as_categories, example_scores
from driftseal.checks.behaviour.policy import BehaviourPolicy
from driftseal.checks.behaviour.profile import SHARES, fact_of
from driftseal.checks.behaviour.result import (
    BehaviourResult,
    BindingCounts,
    FactsNeverSeen,
    FactsUnseen,
    ModelUnnamed,
    QuantitiesAbsent,
    label_of_strays,
    series_of,
)
from driftseal.checks.behaviour.traffic import FAILURES, Traffic, responses_of
from driftseal.checks.calibration.fitting import Observation, Observer, calibrate
from driftseal.checks.calibration.limits import OrdinaryWindows, signal_key
from driftseal.checks.cause import Cause
from driftseal.checks.check import Arrays, Check, CheckSettings, FeatureColumns
from driftseal.checks.features.feature import FeatureStats, Signal
from driftseal.checks.features.judgement import Judgement
from driftseal.checks.reasons import too_few
from driftseal.checks.statement import Statement
from driftseal.checks.window import Window
from driftseal.rows.tally import TooManyValues
from driftseal_client.llm.behaviour import PREFIX

_APPROVAL = "approval"
_MOST_CAUSES = 5
_FOLLOWED_TOOLS = 10
# Times and caches follow the provider's load, which changes suddenly every day.
_FOLLOWED_QUANTITIES = ("input_tokens", "output_tokens", "reasoning_tokens")


class BehaviourCheck(Check[BehaviourPolicy]):
    method = "behaviour/1"
    suggest = staticmethod(suggestion.suggest)

    @classmethod
    def prepare(cls, settings: CheckSettings[BehaviourPolicy], reference: pa.Table) -> Arrays:
        policy = settings.section
        if not policy.calibration:
            return {}

        def observer(other_folds: pa.Table) -> Observer:
            usual = Traffic(other_folds, policy)
            read = Comparison(policy, usual).read
            return lambda rows: _observations(read(Traffic(rows, policy, usual)))

        return calibrate(reference, policy.calibration, settings.window, observer)

    def __init__(
        self, settings: CheckSettings[BehaviourPolicy], reference: pa.Table, prepared: Arrays
    ) -> None:
        self._policy = settings.section
        self._reference = Traffic(reference, self._policy)
        self._comparison = Comparison(self._policy, self._reference)
        zone = settings.window.zone if settings.window else None
        self._ordinary = OrdinaryWindows(prepared, zone)

    def measure(self, window: Window) -> BehaviourResult:
        rows = window.rows
        live = Traffic(rows, self._policy, self._reference)
        held = ResponseCounts.of([live])
        counts = self._count_all_rows(window) or held
        models = unapproved(counts.unapproved, counts.rows)
        judgement = self._judge(rows, self._comparison.read(live), models)
        result = BehaviourResult(
            bindings=self._bindings(counts),
            unapproved_models={each.model: each.count for each in models.values()},
            stray_responses=counts.strays,
        )
        result = judgement.added_to(result, few_rows=None)
        gaps = self._gaps(live, self._bindings(held), len(rows))
        result = result.concluded(judgement.findings, gaps)
        worst = result.worst_first[:_MOST_CAUSES]
        causes = [self._cause(rows, live, name, result.explanations[name]) for name in worst]
        return result.but(causes=causes) if causes else result

    def followed_columns(self, rows: pa.Table) -> FeatureColumns:
        """On a shared route only failures, since all else would follow the mix of bindings."""
        responses = self._reference.tool_names.respelt(responses_of(rows))
        columns = {name: as_categories(responses, name) for name in FAILURES}
        if len(self._policy.bindings) > 1:
            return columns
        (reference,) = self._reference.profiles
        tools = sorted(reference.tools, key=lambda tool: (-reference.tools[tool], tool))
        for name in (*SHARES, *tools[:_FOLLOWED_TOOLS]):
            if reference.seen_share(fact_of(name)) >= self._policy.minimum_compared_share:
                columns[name] = as_categories(responses, name)
        for name in self._policy.quantities:
            if name in _FOLLOWED_QUANTITIES:
                columns[name] = responses[f"{PREFIX}.{name}"].fill_null(np.nan)
        return columns

    def _cause(self, rows: pa.Table, live: Traffic, feature: str, statement: Statement) -> Cause:
        label = dict(statement).get("binding")
        is_own = np.full(len(rows), True)
        strays = {label_of_strays(model): model for model in live.rows_of_model}
        if label in strays:
            is_own = live.stray_rows(strays[label])
        elif label:
            is_own = live.places == self._policy.labels.index(label)
        scores = np.where(is_own, example_scores(live.responses, statement), np.nan)
        count = statement.responses if isinstance(statement, ModelNotApproved) else is_own.sum()
        cause = Cause(feature=feature, rows=int(count), statement=statement)
        return cause.shown_by(rows, scores)

    def _judge(
        self, rows: pa.Table, compared: dict[str, FeatureStats], models: dict[str, ModelNotApproved]
    ) -> Judgement:
        certain = {name: _certain(statement) for name, statement in models.items()}
        judgement = Judgement(certain | compared, self._ordinary.limits(rows), self._policy.alpha)
        for name, stats in certain.items():
            judgement.weigh(name, _APPROVAL, stats.signals[_APPROVAL], alpha=None)
        tested = [name for name, stats in compared.items() if stats.signals]
        for name, share in _shares_of_alpha(tested).items():
            for test, signal in compared[name].signals.items():
                if signal.reaches_floor:
                    judgement.weigh(name, test, signal, self._policy.alpha * share)
        return judgement

    def _count_all_rows(self, window: Window) -> ResponseCounts | None:
        """None where `window.rows` are all of them, or they name too many models."""
        if window.all_rows:
            parts = (Traffic(rows, self._policy, self._reference) for rows in window.parts(COLUMNS))
            with suppress(TooManyValues):
                return ResponseCounts.of(parts)
        return None

    def _bindings(self, counts: ResponseCounts) -> list[BindingCounts]:
        sides = zip(self._policy.bindings, self._reference.profiles, strict=True)
        return [
            BindingCounts(**dict(binding), reference=before.count, live=counts.by_binding[at])
            for at, (binding, before) in enumerate(sides)
        ]

    def _gaps(self, live: Traffic, counts: list[BindingCounts], rows: int) -> list[Statement]:
        policy = self._policy
        in_reference = max(1, policy.minimum_reference_responses)
        in_window = max(1, policy.minimum_live_responses)
        shortage = too_few("reference", "usable_responses", self._reference.served, in_reference)
        shortage = shortage or too_few("window", "usable_responses", live.served, in_window)
        if shortage:
            return shortage
        if live.served - live.unnamed < policy.minimum_compared_share * live.served:
            return [ModelUnnamed(unnamed=live.unnamed, responses=live.served)]
        enough = [each for each in counts if each.reference >= in_reference]
        compared = sum(each.live for each in enough if each.live >= in_window)
        responses = rows - live.failed
        if not compared or compared < policy.minimum_compared_share * responses:
            return [FewCompared(compared=compared, responses=responses)]
        absent = list(self._comparison.absent(live))
        reasons: list[Statement] = [QuantitiesAbsent(features=absent)] if absent else []
        return [*reasons, *self._unseen(live)]

    def _unseen(self, live: Traffic) -> Iterator[Statement]:
        lost: set[str] = set()
        never_seen: set[str] = set()
        for at, profile in enumerate(live.profiles):
            if profile.count < max(1, self._policy.minimum_live_responses):
                continue
            for fact, is_usual in self._comparison.unseen(at, profile).items():
                facts = never_seen if is_usual else lost
                facts.add(fact)
        for kind, facts in ((FactsUnseen, lost), (FactsNeverSeen, never_seen)):
            watched = sorted(facts.difference(self._policy.unwatched))
            if watched:
                yield kind(facts=watched)


def _shares_of_alpha(features: Sequence[str]) -> dict[str, float]:
    """Half for lengths: most changes of a model or a prompt move them, and often nothing else."""
    lengths = [name for name in features if series_of(name) == "output_tokens"]
    others = [name for name in features if name not in lengths]
    groups = [group for group in (lengths, others) if group]
    return {name: 1 / len(groups) / len(group) for group in groups for name in group}


def _certain(statement: Statement) -> FeatureStats:
    """A breach of the policy, which no test of chance can excuse."""
    signal = Signal(
        effect=1.0, reaches_floor=True, p_value=0.0, measures=(), explain=lambda: statement
    )
    return FeatureStats(figures={}, signals={_APPROVAL: signal}, effect=1.0)


def _observations(compared: dict[str, FeatureStats]) -> Iterator[Observation]:
    for name, stats in compared.items():
        for test, signal in stats.signals.items():
            yield Observation(signal_key(test, name), signal.p_value, signal.measures, None)
