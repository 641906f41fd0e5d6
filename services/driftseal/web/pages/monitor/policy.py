"""The policy in words, and what each of its versions changed."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from driftseal.contracts.errors import BadEvidence, NotFound
from driftseal.infra.evidence.documents import PublishedPolicy
from driftseal.monitors.differences import changed_keys
from driftseal.report.policy_words import policy_in_words
from driftseal.web.pages.monitor.visit import Visit

_LISTED_VERSIONS = 8


@dataclass(frozen=True)
class Version:
    number: int
    published: PublishedPolicy | None  # None if it fails verification
    changes: list[str]


def chosen(visit: Visit) -> PublishedPolicy:
    """The version that the address names, or else the one in force."""
    newest = visit.require_policy()
    number = visit.query.version
    if number is None:
        return newest
    if number not in visit.site.archive.policy_versions(visit.monitor):
        raise NotFound(f"the policy has no version {number}")
    return visit.site.archive.policy_version(visit.monitor, number).document


def values(visit: Visit) -> dict[str, Any]:
    if visit.published is None:
        return {"shown": None}
    archive = visit.site.archive
    shown = chosen(visit)
    numbers = archive.policy_versions(visit.monitor)

    @cache
    def read(number: int) -> PublishedPolicy | None:
        try:
            return archive.policy_version(visit.monitor, number).document
        except BadEvidence:
            return None

    place = sum(number > shown.policy.version for number in numbers)
    first = place - place % _LISTED_VERSIONS
    end = first + _LISTED_VERSIONS
    versions = []
    for at, number in enumerate(numbers[first:end], first):
        earlier = read(numbers[at + 1]) if numbers[at + 1 :] else None
        versions.append(Version(number, read(number), _changes(earlier, read(number))))
    return {
        "shown": shown,
        "topics": policy_in_words(shown.policy),
        "baseline_rows": archive.baseline_record(visit.monitor, shown.baseline).row_count,
        "versions": versions,
        "newer": numbers[first - 1] if first else None,
        "older": numbers[end] if numbers[end:] else None,
    }


def _changes(before: PublishedPolicy | None, after: PublishedPolicy | None) -> list[str]:
    if not (before and after):
        return []
    renumbered = after.policy.model_copy(update={"version": before.policy.version})
    baseline = [] if before.baseline == after.baseline else ["A new baseline."]
    return baseline + changed_keys(before.policy, renumbered)
