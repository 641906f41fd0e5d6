"""A proposed baseline against the published one, feature by feature, in words."""

from collections.abc import Iterator

from driftseal.checks.embeddings.result import EmbeddingsResult
from driftseal.checks.result import Result
from driftseal.contracts.names import SUPPORTING_CHECKS, WHOLE_WINDOW
from driftseal.monitors.renewal import Renewal
from driftseal.policy import Policy
from driftseal.report.overview import overview
from driftseal.report.words import check_title

_OF_THE_ONE_EMBEDDING = ("embedding", "ood")


def comparison_notes(renewal: Renewal) -> Iterator[str]:
    """The worst first. A segment is named where it shows more than all rows together do."""
    policy = renewal.published
    told = set()
    for line in overview(renewal.comparison).lines:
        feature = line.feature
        name = _name(policy, line.check, feature.name)
        where = "" if line.segment == WHOLE_WINDOW else f" in {line.segment}"
        if feature.state == "drifting":
            yield f"{name} changed{where}. {feature.sentence}".rstrip()
        elif feature.state == "unmeasured":
            yield f"{name} could not be compared{where}. {feature.sentence}".rstrip()
        elif name not in told:
            yield f"{name} shows no drift."
        told.add(name)

    for result in renewal.comparison:
        if result.segment != WHOLE_WINDOW or result.check in SUPPORTING_CHECKS:
            continue
        if result.reasons:
            yield f"{check_title(result.check)} could not be fully compared: {result.reason}."
            continue
        for name in _embeddings(policy, result):
            if name not in told:
                yield f"{name} shows no drift."
            told.add(name)


def _embeddings(policy: Policy, result: Result) -> list[str]:
    """Those that it compared. A clean one may have no line in an overview."""
    if isinstance(result, EmbeddingsResult):
        return list(result.named)
    if result.check in _OF_THE_ONE_EMBEDDING:
        return [_name(policy, result.check, result.check)]
    return []


def _name(policy: Policy, check: str, feature: str) -> str:
    if check in _OF_THE_ONE_EMBEDDING:
        return policy.columns.embedding or "the embedding"
    return feature
