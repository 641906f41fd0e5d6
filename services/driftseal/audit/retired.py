"""Methods that this release no longer has, and a copy of their windows for the release that has."""

from collections import defaultdict
from pathlib import Path, PurePosixPath

from driftseal.audit.bundle import policy_files, stored_bytes
from driftseal.checks.result import Result
from driftseal.contracts.errors import BadEvidence, BadInput
from driftseal.infra.evidence import Archive, paths
from driftseal.infra.evidence.documents import Manifest
from driftseal.infra.evidence.store import FolderStore

LAST_RELEASE_BY_METHOD = {
    "coverage/1": "0.1.0",
    "input/1": "0.1.0",
    "output/1": "0.1.0",
    "topk/1": "0.1.0",
    "embedding/1": "0.1.0",
    "ood/1": "0.1.0",
    "ood/2": "0.1.0",
}


def release_to_replay(result: Result) -> str | None:
    """None unless its method is retired, and is a method of its own check."""
    check, _, _ = result.method.partition("/")
    return LAST_RELEASE_BY_METHOD.get(result.method) if check == result.check else None


class RetiredExport:
    """A new folder with one store for each older release, holding only the windows that it judged.

    An older release cannot be given the real store: it reports later documents as malformed.
    """

    def __init__(self, folder: Path) -> None:
        if folder.exists():
            raise BadInput(f"{folder} exists: give --export-retired the name of a new folder")
        self._folder = folder
        self._copied: dict[str, set[str]] = defaultdict(set)  # paths by release

    def add(self, release: str, archive: Archive, manifest: Manifest) -> None:
        """Copies the window with all that its replay reads."""
        monitor = manifest.window.monitor
        needed = [
            *policy_files(archive, monitor, manifest.policy),
            paths.manifest(monitor, manifest.sequence),
            paths.verdict(monitor, manifest.sequence),
            *(file.path for file in manifest.files),
        ]
        store = FolderStore(self._folder / release)
        copied = self._copied[release]
        if not copied:
            store.create(paths.PARTITION_COUNT, b"1")  # without it, a store is "not set up"
        for path in needed:
            if path not in copied:
                _require_within_store(path)
                store.create(path, stored_bytes(archive, path))
                copied.add(path)


def _require_within_store(path: str) -> None:
    """A signed document chooses these paths, and must not write outside the folder."""
    parsed = PurePosixPath(path)
    if parsed.is_absolute() or ".." in parsed.parts:
        raise BadEvidence(f"{path} lies outside the store")
