"""What the gateway needs of each monitor's policy."""

import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import asdict
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from driftseal.contracts import limits
from driftseal.contracts.columns import Columns
from driftseal.contracts.errors import NoPolicy, NotFound
from driftseal.contracts.time import NEVER
from driftseal.contracts.window_policy import WindowPolicy
from driftseal.gateway.body import packed_numbers
from driftseal.gateway.shapes import DeclarationBody
from driftseal.infra.evidence import Archive
from driftseal.policy import Stop
from driftseal.producer.declaration import published_declaration
from driftseal.rows import layout
from driftseal.rows.layout import Layout
from driftseal.rows.responses import by_key, responses_to_rows, whole_columns
from driftseal.rows.values import as_text
from driftseal_client.names import output_of
from driftseal_client.rows.responses import DeclaredFeatures, with_extractor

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
    watched_from: int
    stopped: Stop | None

    def declaration(self) -> DeclarationBody:
        return DeclarationBody(
            **asdict(self.allowlist),
            columns=self.columns.model_dump(exclude_none=True),
            clock=self.rules.clock,
            watched_from=None if self.watched_from == NEVER else self.watched_from,
        )

    def sanitize(self, rows: Collection[dict[str, Any]]) -> pa.Table:
        """Only what the policy declares. `rows` have ids, and times in microseconds."""
        listed = list(rows)
        given_fields = set().union(*listed)
        fields = by_key(listed, list(given_fields))
        features = self._feature_columns([row.get("features") or {} for row in listed])
        if "embedding" in fields:
            fields["embedding"] = list(map(_vector, fields["embedding"]))
        if "embeddings" in fields:
            fields["embeddings"] = list(map(_named_vectors, fields["embeddings"]))
        if fields.keys() & {"error", "abstained"}:
            fields["output"] = list(map(_output, listed))
        else:
            fields["output"] = fields.get("label", [])
        table = responses_to_rows(fields["time"], features, fields, self.allowlist)
        if layout.VECTOR in table.schema.names and layout.EXTRACTOR not in table.schema.names:
            extractors = as_text([row.get("extractor") or "" for row in rows])
            table = table.append_column(layout.EXTRACTOR, extractors)
        return table

    def _feature_columns(self, features: list[dict[str, Any]]) -> dict[str, list[Any]]:
        names = (*self.allowlist.numeric, *self.allowlist.categorical)
        # Most callers give every feature by its exact name, and then no row needs a search.
        columns = whole_columns(features, names)
        if columns is not None:
            return columns
        if not self.features.are_plain(set().union(*features)):
            features = list(map(self.features.of, features))
        return by_key(features, names)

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
            declared, rules, stopped = published_declaration(self._archive, monitor)
        except NoPolicy as error:
            raise NotFound(str(error)) from None
        columns = Columns(**declared.columns)
        return IngestPolicy(
            monitor,
            declared.layout,
            rules,
            columns,
            declared.features,
            declared.watched_from,
            stopped,
        )


def _named_vectors(cells: Any) -> dict[str, Any]:
    if not isinstance(cells, dict):
        return {}
    named = {}
    for name, cell in cells.items():
        pair = with_extractor(cell)
        named[name] = {**pair, "vector": _vector(pair.get("vector"))}
    return named


def _vector(cell: Any) -> Any:
    """Text is base64 of little-endian float32. Any other text stays, and counts as invalid."""
    if isinstance(cell, str):
        with suppress(ValueError):
            return packed_numbers(cell, "<f4").astype(np.float64)
    return cell


def _output(row: dict[str, Any]) -> Any:
    return output_of(row.get("label"), row.get("abstained"), row.get("error"))
