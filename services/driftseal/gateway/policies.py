"""What the gateway needs of each monitor's policy."""

import time
from collections.abc import Collection, Iterable
from itertools import islice
from typing import Any, NamedTuple

import pyarrow as pa

from driftseal.contracts import limits
from driftseal.contracts.columns import Columns
from driftseal.contracts.errors import NoPolicy, NotFound
from driftseal.contracts.names import ABSTAINED, FAILED
from driftseal.contracts.window_policy import WindowPolicy
from driftseal.infra.evidence import Archive
from driftseal.producer.declaration import published_declaration
from driftseal.rows import layout
from driftseal.rows.layout import Layout
from driftseal.rows.responses import DeclaredFeatures, by_key, responses_to_rows
from driftseal.rows.values import as_text

_POLICY_SECONDS = 2
_NAMED_IGNORED = 20


class Terms(NamedTuple):
    monitor: str
    keep: Layout
    rules: WindowPolicy
    columns: Columns
    features: DeclaredFeatures

    def sanitize(self, rows: Collection[dict[str, Any]]) -> pa.Table:
        """`rows` have ids, and times in microseconds."""
        listed = list(rows)
        fields = by_key(listed, list(set().union(*listed)))
        features = [self.features.of(row.get("features") or {}) for row in listed]
        if fields.keys() & {"error", "abstained"}:
            fields["output"] = list(map(_output, listed))
        else:
            fields["output"] = fields.get("label", [])
        table = responses_to_rows(fields["time"], features, fields, self.keep)
        if layout.VECTOR in table.schema.names and layout.EXTRACTOR not in table.schema.names:
            extractors = as_text([row.get("extractor") or "" for row in rows])
            table = table.append_column(layout.EXTRACTOR, extractors)
        return table

    def ignored(self, rows: Iterable[dict[str, Any]]) -> list[str]:
        """Judged by the first few rows. It is there to show a caller a misspelt name."""
        given = {name for row in islice(rows, 10) for name in row.get("features") or ()}
        undeclared = sorted(name for name in given if not self.features.given_by(name))
        return [name[: limits.TEXT_BYTES] for name in undeclared[:_NAMED_IGNORED]]


class Policies:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._known: dict[str, tuple[float, Terms]] = {}

    def terms(self, monitor: str) -> Terms:
        known = self._known.get(monitor)
        if known is None or time.monotonic() - known[0] > _POLICY_SECONDS:
            known = self._known[monitor] = (time.monotonic(), self._read(monitor))
        return known[1]

    def _read(self, monitor: str) -> Terms:
        try:
            declared = published_declaration(self._archive, monitor)
        except NoPolicy as error:
            raise NotFound(str(error)) from None
        assert declared.rules
        return Terms(monitor, declared.layout, declared.rules, declared.columns, declared.features)


def _output(row: dict[str, Any]) -> Any:
    if row.get("error"):
        return FAILED
    return ABSTAINED if row.get("abstained") else row.get("label")
