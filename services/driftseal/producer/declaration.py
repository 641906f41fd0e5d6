"""What a monitor's policies ask of each response, as the SDK and the gateway need to know it."""

from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from driftseal.contracts import limits
from driftseal.contracts.errors import BadEvidence
from driftseal.contracts.time import NEVER, first_window_start, now, to_instant
from driftseal.contracts.window_policy import WindowPolicy
from driftseal.infra.evidence.documents import PublishedPolicy
from driftseal.policy import Stop
from driftseal_client.declaration import Declaration

if TYPE_CHECKING:
    from driftseal.infra.evidence import Archive


class Published(NamedTuple):
    declaration: Declaration
    rules: WindowPolicy
    stopped: Stop | None


def published_declaration(archive: "Archive", monitor: str) -> Published:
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
    watched_from = NEVER
    if rules.clock == "wall" and not older_versions:
        watched_from = first_window_start(to_instant(published.issued_at))
    columns = published.policy.columns.model_dump()
    stopped = published.policy.stopped
    declaration = Declaration(allowlist, columns, rules.clock, watched_from, stopped)
    return Published(declaration, rules, stopped)


def _last_use(older: PublishedPolicy, successor: PublishedPolicy) -> int:
    """When the last window under the older policy stops taking late rows."""
    _, rules = older.policy.require_publishable()
    last_start = to_instant(successor.issued_at) + limits.POLICY_NOTICE
    if rules.clock != "run":  # a job's rows are dated by their arrival, so none opens a later run
        last_start += rules.maximum_future
    return last_start + rules.length + rules.grace + rules.late_limit
