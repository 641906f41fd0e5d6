"""What the gateway needs of each monitor's policy."""

import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import pyarrow as pa

from driftseal.contracts import limits
from driftseal.contracts.errors import BadEvidence
from driftseal.contracts.names import ABSTAINED, FAILED, is_monitor_name
from driftseal.contracts.policy.columns import Columns
from driftseal.contracts.policy.window import WindowPolicy
from driftseal.contracts.time import now, to_instant
from driftseal.evidence import Archive, paths
from driftseal.findings.errors import NotFound
from driftseal.producer.responses import by_key, fields_to_rows
from driftseal.rows import layout
from driftseal.rows.layout import Layout
from driftseal.rows.values import as_text

_POLICY_SECONDS = 2
_NAMED_IGNORED = 20


class Terms(NamedTuple):
    monitor: str
    keep: Layout
    rules: WindowPolicy
    columns: Columns

    def sanitize(self, rows: Collection[dict[str, Any]]) -> pa.Table:
        """`rows` have ids, and times in microseconds."""
        listed = list(rows)
        fields = by_key(listed, list(set().union(*listed)))
        fields["features"] = [features or {} for features in fields.get("features") or [None] * len(listed)]
        if fields.keys() & {"error", "abstained"}:
            fields["label"] = [
                FAILED if row.get("error") else ABSTAINED if row.get("abstained") else row.get("label") for row in rows
            ]
        table = fields_to_rows(fields | {"output": fields.get("label", [])}, self.keep)
        if layout.VECTOR in table.schema.names and layout.EXTRACTOR not in table.schema.names:
            table = table.append_column(layout.EXTRACTOR, as_text([row.get("extractor") or "" for row in rows]))
        return table

    def ignored(self, rows: Iterable[dict[str, Any]]) -> list[str]:
        """Judged by the first few rows. It is there to show a caller a misspelt name."""
        given = {name for row in islice(rows, 10) for name in row.get("features") or ()}
        undeclared = given.difference(self.keep.numeric, self.keep.categorical)
        return [name[: limits.TEXT_BYTES] for name in sorted(undeclared)[:_NAMED_IGNORED]]


class Policies:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._known: dict[str, tuple[float, Terms]] = {}

    def terms(self, monitor: str) -> Terms:
        known = self._known.get(monitor)
        if known is None or time.monotonic() - known[0] > _POLICY_SECONDS:
            known = self._known[monitor] = time.monotonic(), self._read(monitor)
        return known[1]

    def _read(self, monitor: str) -> Terms:
        versions = sorted(self._archive.numbers(paths.policies(monitor))) if is_monitor_name(monitor) else []
        if not versions:
            raise NotFound(f"the monitor {monitor[:200]!r} has no published policy: run `driftseal policy publish`")
        newest = self._archive.policy_version(monitor, versions[-1]).document
        keep = Layout.of(newest.policy)
        # Open windows stay under the policy before it, and would take what it alone declares for missing.
        for version in versions[-2:-1]:
            with suppress(BadEvidence):  # its key may have been revoked since
                earlier = self._archive.policy_version(monitor, version).document.policy
                _, rules = earlier.require_publishable()
                if now() < to_instant(newest.issued_at) + rules.length + rules.maximum_future + rules.grace:
                    keep = _both(keep, Layout.of(earlier))
        return Terms(monitor, keep, newest.policy.require_publishable()[1], newest.policy.columns)


def _both(new: Layout, old: Layout) -> Layout:
    named = {*new.numeric, *new.categorical}
    return replace(
        new,
        numeric=(*new.numeric, *(name for name in old.numeric if name not in named)),
        categorical=(*new.categorical, *(name for name in old.categorical if name not in named)),
        **{part: getattr(new, part) or getattr(old, part) for part in ("output", "topk", "embedding")},
    )
