"""What a monitor's policies ask of each response, as the SDK and the gateway need to know it."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from driftseal.contracts import limits
from driftseal.contracts.columns import Columns
from driftseal.contracts.errors import BadEvidence
from driftseal.contracts.time import NEVER, now, to_instant
from driftseal.contracts.window_policy import WindowPolicy
from driftseal.infra.evidence.documents import PublishedPolicy
from driftseal.rows.layout import Layout
from driftseal.rows.responses import DeclaredFeatures

if TYPE_CHECKING:
    from driftseal.infra.evidence import Archive


@dataclass(frozen=True)
class Declaration:
    """The features and outputs that may leave a server, and the columns that hold them."""

    layout: Layout
    columns: Columns
    rules: WindowPolicy | None = None
    watched_from: int = NEVER
    """No window holds an earlier response."""

    @cached_property
    def features(self) -> DeclaredFeatures:
        return DeclaredFeatures(self.layout)


def published_declaration(archive: "Archive", monitor: str) -> Declaration:
    """The newest policy's, with what older ones declare while their windows can take rows.

    Raises `NoPolicy` when the monitor has no policy.
    """
    newest, *older_versions = archive.policy_versions(monitor)
    published = archive.policy_version(monitor, newest).document
    _, rules = published.policy.require_publishable()
    allowlist = published.policy.layout
    successor = published
    with suppress(BadEvidence):  # an older policy's key may have been revoked
        for version in older_versions:
            older = archive.policy_version(monitor, version).document
            if now() > _last_use(older, successor):
                break
            allowlist = allowlist.joined(older.policy.layout)
            successor = older
    is_first_live = rules.clock == "wall" and not older_versions
    watched_from = to_instant(published.issued_at) if is_first_live else NEVER
    return Declaration(allowlist, published.policy.columns, rules, watched_from)


def _last_use(older: PublishedPolicy, successor: PublishedPolicy) -> int:
    """When the last window under the older policy stops taking late rows."""
    _, rules = older.policy.require_publishable()
    last_start = to_instant(successor.issued_at) + limits.POLICY_NOTICE + rules.maximum_future
    return last_start + rules.length + rules.grace + rules.late_limit
