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
_ROWS_SEARCHED_FOR_IGNORED = 10


class IngestPolicy(NamedTuple):
    """The parts of a monitor's policy that decide how its rows are read."""

    monitor: str
    allowlist: Layout
    rules: WindowPolicy
    columns: Columns
    features: DeclaredFeatures

    def sanitize(self, rows: Collection[dict[str, Any]]) -> pa.Table:
        """Only what the policy declares. `rows` have ids, and times in microseconds."""
        listed = list(rows)
        given_fields = set().union(*listed)
        fields = by_key(listed, list(given_fields))
        features = [self.features.of(row.get("features") or {}) for row in listed]
        if fields.keys() & {"error", "abstained"}:
            fields["output"] = list(map(_output, listed))
        else:
            fields["output"] = fields.get("label", [])
        table = responses_to_rows(fields["time"], features, fields, self.allowlist)
        if layout.VECTOR in table.schema.names and layout.EXTRACTOR not in table.schema.names:
            extractors = as_text([row.get("extractor") or "" for row in rows])
            table = table.append_column(layout.EXTRACTOR, extractors)
        return table

    def ignored(self, rows: Iterable[dict[str, Any]]) -> list[str]:
        """Undeclared features in the first few rows, to show a caller a misspelt name."""
        given: set[str] = set()
        for row in islice(rows, _ROWS_SEARCHED_FOR_IGNORED):
            given.update(row.get("features") or ())
        undeclared = sorted(name for name in given if not self.features.given_by(name))
        return [name[: limits.TEXT_BYTES] for name in undeclared[:_NAMED_IGNORED]]


class PolicyCache:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._cached: dict[str, tuple[float, IngestPolicy]] = {}  # with the time of reading

    def get(self, monitor: str) -> IngestPolicy:
        """Raises `NotFound` for a monitor that has no published policy."""
        asked_at = time.monotonic()
        if monitor in self._cached:
            read_at, policy = self._cached[monitor]
            if asked_at - read_at <= _POLICY_SECONDS:
                return policy
        policy = self._read(monitor)
        self._cached[monitor] = (asked_at, policy)
        return policy

    def _read(self, monitor: str) -> IngestPolicy:
        try:
            declared = published_declaration(self._archive, monitor)
        except NoPolicy as error:
            raise NotFound(str(error)) from None
        assert declared.rules
        return IngestPolicy(
            monitor, declared.layout, declared.rules, declared.columns, declared.features
        )


def _output(row: dict[str, Any]) -> Any:
    if row.get("error"):
        return FAILED
    return ABSTAINED if row.get("abstained") else row.get("label")
