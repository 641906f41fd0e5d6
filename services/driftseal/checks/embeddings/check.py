"""Gives each named embedding to the embedding and ood checks, as if it were the only one."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import pyarrow as pa

from driftseal.checks.check import Arrays, Check, CheckSettings, FeatureColumns, with_prefix
from driftseal.checks.draft import Draft
from driftseal.checks.embedding.check import EmbeddingCheck
from driftseal.checks.embeddings.policy import EmbeddingsPolicy, NamedEmbeddingPolicy
from driftseal.checks.embeddings.result import EmbeddingsResult, NamedEmbeddingResult, gathered
from driftseal.checks.ood.check import OodCheck
from driftseal.checks.window import Window
from driftseal.contracts.errors import BadInput
from driftseal.rows import layout
from driftseal.rows.vectors import as_only_embedding, named_columns

_CHECKS: dict[str, type[Check[Any]]] = {"embedding": EmbeddingCheck, "ood": OodCheck}


class _Part(NamedTuple):
    """One check of one embedding."""

    name: str
    check: str
    settings: CheckSettings[Any]
    prefix: str  # of its prepared arrays


class EmbeddingsCheck(Check[EmbeddingsPolicy]):
    method = "embeddings/1"  # it also rises with the methods of those two checks

    @staticmethod
    def suggest(draft: Draft) -> dict[str, Any]:
        names = draft.features.embeddings
        alpha = draft.alpha / (len(names) * len(_CHECKS))
        # The output check watches the probabilities, which would be tested once for each name.
        rows = draft.rows.drop_columns({layout.PROBABILITIES} & set(draft.rows.schema.names))
        named = {}
        for name in names:
            alone = replace(draft, rows=as_only_embedding(rows, name), alpha=alpha, reasons={})
            try:
                sections = {check: _CHECKS[check].suggest(alone) for check in _CHECKS}
            except BadInput as error:
                raise BadInput(f"{name}: {error}") from None
            role = "output" if name in draft.output_embeddings else "input"
            named[name] = {"role": role, **sections}
        return draft.section("embeddings", named=(named, "They share this check's alpha equally."))

    @classmethod
    def prepare(cls, settings: CheckSettings[EmbeddingsPolicy], reference: pa.Table) -> Arrays:
        prepared: Arrays = {}
        for part in _parts(settings):
            rows = as_only_embedding(reference, part.name)
            arrays = _CHECKS[part.check].prepare(part.settings, rows)
            prepared |= {part.prefix + key: array for key, array in arrays.items()}
        return prepared

    def __init__(
        self, settings: CheckSettings[EmbeddingsPolicy], reference: pa.Table, prepared: Arrays
    ) -> None:
        self._named = settings.section.named
        self._checks: dict[str, dict[str, Check[Any]]] = {name: {} for name in self._named}
        for part in _parts(settings):
            rows = as_only_embedding(reference, part.name)
            arrays = with_prefix(prepared, part.prefix)
            self._checks[part.name][part.check] = _CHECKS[part.check](part.settings, rows, arrays)

    def measure(self, window: Window) -> EmbeddingsResult:
        named = {}
        for name in sorted(self._checks):
            alone = _with_only_embedding(window, name)
            results = {key: check.measure(alone) for key, check in self._checks[name].items()}
            named[name] = NamedEmbeddingResult(role=self._named[name].role, **results)
        return gathered(named)

    def followed_columns(self, rows: pa.Table) -> FeatureColumns:
        columns: dict[str, pa.ChunkedArray] = {}
        for name in sorted(self._checks):
            check = self._checks[name].get("embedding")
            if isinstance(check, EmbeddingCheck):
                columns |= check.columns_named(name, as_only_embedding(rows, name))
        return columns


def _with_only_embedding(window: Window, name: str) -> Window:
    alone = replace(window, rows=as_only_embedding(window.rows, name))
    if not window.all_rows:
        return alone
    unnamed = {named: column for column, named in named_columns(name).items()}
    return replace(alone, all_rows=window.all_rows.renamed(unnamed))


def _parts(settings: CheckSettings[Any]) -> Iterator[_Part]:
    named: dict[str, NamedEmbeddingPolicy] = settings.section.named
    for number, name in enumerate(sorted(named)):  # as signing orders them
        for check, section in named[name].checks.items():
            yield _Part(name, check, replace(settings, section=section), f"{number}/{check}/")
