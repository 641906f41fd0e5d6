"""The layout of the evidence store. Numbers are padded, so that names sort in order."""

from datetime import datetime

MONITORS = "monitors"
PARTITIONS = "partitions"
BUNDLE = "bundle.json"
PARTITION_COUNT = "partition-count"
TOPIC_IDS = "topic-ids"


def monitor(name: str) -> str:
    return f"{MONITORS}/{name.replace('/', '+')}"


def monitor_of(folder: str) -> str:
    return folder.replace("+", "/")


def policies(name: str) -> str:
    return f"{monitor(name)}/policies"


def policy(name: str, version: int) -> str:
    return f"{policies(name)}/{version:012}.json"


def announced(name: str, version: int) -> str:
    """Written once the log has taken that version."""
    return f"{monitor(name)}/announced/{version:012}"


def manifests(name: str) -> str:
    return f"{monitor(name)}/manifests"


def manifest(name: str, sequence: int) -> str:
    return f"{manifests(name)}/{sequence:012}.json"


def verdicts(name: str) -> str:
    return f"{monitor(name)}/verdicts"


def verdict(name: str, sequence: int) -> str:
    return f"{verdicts(name)}/{sequence:012}.json"


def window_rows(name: str) -> str:
    return f"{monitor(name)}/rows"


def rows_prefix(start: datetime) -> str:
    """Begins the name of each file of a window, so that pruning also finds those a crash left."""
    return f"{start:%Y%m%dT%H%M%S}-"


def attempts(name: str) -> str:
    return f"{monitor(name)}/attempts"


def prunings(name: str) -> str:
    return f"{monitor(name)}/prunings"


def pruning(name: str, number: int) -> str:
    return f"{prunings(name)}/{number:012}.json"


def summaries(name: str) -> str:
    return f"{monitor(name)}/summaries"


def summary(name: str, number: int) -> str:
    return f"{summaries(name)}/{number:012}.json"


def baselines(name: str) -> str:
    return f"{monitor(name)}/baselines"


def baseline(name: str, digest: str) -> str:
    return f"{baselines(name)}/{digest}.json"


def policy_by_digest(name: str, digest: str) -> str:
    return f"{monitor(name)}/policy-digests/{digest}.json"


def allowlist(digest: str) -> str:
    """An allowlist, or an index of them."""
    return f"kept/{digest}.json"


def partition(number: int) -> str:
    return f"{PARTITIONS}/{number}"


def checkpointed(number: int) -> str:
    """Written after a partition's first checkpoint. From then on it always has one."""
    return f"{partition(number)}/checkpointed"


def unread(number: int) -> str:
    """Written when retention first deletes unread records. Two assemblers may then disagree."""
    return f"{partition(number)}/unread"


def checkpoints(number: int) -> str:
    return f"{partition(number)}/checkpoints"
