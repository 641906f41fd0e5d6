"""The figures and words of named embeddings."""

from collections.abc import Mapping
from typing import Literal

from driftseal.checks.embedding.result import EmbeddingResult
from driftseal.checks.ood.result import OodResult
from driftseal.checks.result import Change, Movement, Result, least_p_value
from driftseal.checks.statement import AnyStatement, Figures, Statement
from driftseal.checks.vectors import tolerance
from driftseal.checks.vectors.result import VectorResult
from driftseal.contracts.spelling import listed

Role = Literal["input", "output"]
_GATHERED = {"named", "effect", "effects", "charts", "explanations"}


class NamedEmbeddingResult(Figures):
    role: Role
    embedding: EmbeddingResult | None = None
    ood: OodResult | None = None

    @property
    def results(self) -> list[VectorResult]:
        return [result for result in (self.embedding, self.ood) if result]

    def agrees_with(self, replayed: "NamedEmbeddingResult") -> bool:
        rules: tolerance.FieldTolerances = {
            "embedding": EmbeddingResult.agrees_with,
            "ood": OodResult.agrees_with,
        }
        return tolerance.fields_agree(self, replayed, rules)


class EmbeddingsResult(Result):
    """`finding_features` names the embeddings that drifted."""

    named: dict[str, NamedEmbeddingResult] = {}

    def headline(self) -> str:
        return f"The {listed(self.worst_first)} changed."

    def movement(self) -> Movement:
        inputs = [result.movement() for result in self._results("input")]
        classes_alike = {each.classes_alike for each in inputs} - {None}
        return Movement(
            inputs=self._change("input"),
            outputs=self._change("output"),
            class_balance_moved=any(each.class_balance_moved for each in inputs),
            classes_alike=all(classes_alike) if classes_alike else None,
            has_unfamiliar_rows=any(each.has_unfamiliar_rows for each in inputs),
        )

    def agrees_with(self, replayed: Result) -> bool:
        """Its parts must agree, and its other figures follow from its own parts."""
        if not isinstance(replayed, type(self)):
            return False
        if not tolerance.each_value(NamedEmbeddingResult.agrees_with)(self.named, replayed.named):
            return False
        if not tolerance.causes_agree(self.causes, replayed.causes):
            return False
        figures = gathered(self.named).model_dump(
            mode="json", include=_GATHERED, exclude_unset=True
        )
        return self.signed_form() == replayed.but(causes=self.causes).signed_form() | figures

    @property
    def least_p_value(self) -> float | None:
        results = [*self._results("input"), *self._results("output")]
        tests = [test for result in results for test in result.tests.values()]
        return least_p_value((test.drift, test.p_value) for test in tests)

    def _results(self, role: Role) -> list[VectorResult]:
        with_role = [each for each in self.named.values() if each.role == role]
        return [result for each in with_role for result in each.results]

    def _change(self, role: Role) -> Change | None:
        changes = {result.change(result.finding_features) for result in self._results(role)}
        worst_first: tuple[Change, ...] = ("moved", "unknown", "steady")
        return next((change for change in worst_first if change in changes), None)


class AboutEmbedding(Statement):
    code: str = "about_embedding"
    name: str
    statement: AnyStatement

    advice = "Send each named embedding with every row, from the baseline's extractor."

    def sentence(self) -> str:
        return f"{self.name}: {self.statement.sentence()}"


def gathered(named: Mapping[str, NamedEmbeddingResult]) -> EmbeddingsResult:
    """One result, in which each embedding is a feature."""
    leads = {name: max(each.results, key=_strength) for name, each in named.items()}
    effects = {name: lead.effect for name, lead in leads.items() if lead.effect is not None}
    worst_first = sorted(named, key=lambda name: -effects.get(name, 0))
    causes = []
    explanations: dict[str, Statement] = {}
    charts = {}
    reasons = []
    for name in worst_first:
        for result in named[name].results:
            for cause in result.causes:
                statement = AboutEmbedding(name=name, statement=cause.statement)
                causes.append(cause.but(feature=name, statement=statement))
            for explanation in result.explanations.values():
                explanations.setdefault(name, explanation)
            for chart in result.charts.values():
                charts[name] = chart
            for reason in result.reasons:
                about = AboutEmbedding(name=name, statement=reason)
                if about not in reasons:
                    reasons.append(about)
    whole = EmbeddingsResult(
        named=dict(named),
        effect=max(effects.values(), default=None),
        effects=effects,
        explanations=explanations,
        charts=charts,
        causes=causes,
    )
    return whole.concluded([name for name in leads if leads[name].finding_features], reasons)


def _strength(result: Result) -> tuple[bool, float]:
    return bool(result.finding_features), result.effect or 0
