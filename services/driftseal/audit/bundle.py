"""One case's evidence in a zip file, laid out as the store is. It carries no keys: trust must come another way."""

import zlib
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from driftseal.audit.prune import pruned_manifests, prunings
from driftseal.audit.report import AuditReport
from driftseal.audit.scope import ChainSpan
from driftseal.contracts.errors import BadEvidence, BadInput
from driftseal.infra.evidence import paths
from driftseal.infra.evidence.archive import Archive
from driftseal.infra.evidence.documents import BaselineRecord, Bundle, Manifest
from driftseal.infra.evidence.signing import Signed, Signer, sign
from driftseal.infra.evidence.trust import Trust

_LARGEST_ENTRY_BYTES = 4 * 2**30


def export_bundle(
    archive: Archive,
    case: dict[str, object],
    places: range,
    witness: ChainSpan,
    target: Path,
    signer: Signer,
) -> Bundle:
    """`case` has the bundle's `case`, `monitor`, `segment` and `check`."""
    monitor = str(case["monitor"])
    manifests = [archive.manifest(monitor, sequence) for sequence in places]
    verdicts = [verdict and verdict.digest for verdict in map(archive.verdict, manifests)]
    # The index vouches for these, so it must not cover up what was removed or replaced in the store.
    for sequence, signed, verdict in zip(places, manifests, verdicts, strict=True):
        for where, stored, witnessed in (
            (paths.manifest, signed.digest, witness.manifests),
            (paths.verdict, verdict, witness.verdicts),
        ):
            if witnessed.get(sequence, stored) != stored:
                raise BadEvidence(
                    f"{where(monitor, sequence)} is missing, or differs from {witness.witness}"
                )
    stretch = {
        "first": places[0],
        "last": places[-1],
        "head": manifests[-1].digest,
        "verdicts": verdicts,
    }
    index = Bundle.model_validate(case | stretch | {"exported_at": datetime.now(UTC)})
    contents = dict.fromkeys(_contents(archive, index, manifests))
    try:
        bundle = ZipFile(target, "x")
    except OSError as error:
        raise BadInput(f"cannot write {target}: {error.strerror}") from None
    try:
        with bundle:
            bundle.writestr(paths.BUNDLE, sign(index, signer).data)
            for path in contents:
                if (data := archive.store.read(path)) is None:
                    raise BadEvidence(f"{path} is missing from the store")
                bundle.writestr(path, data)
    except BaseException:
        target.unlink()
        raise
    return index


def _contents(archive: Archive, index: Bundle, manifests: list[Signed[Manifest]]) -> Iterator[str]:
    monitor = index.monitor
    yield from archive.trust.kept_files(monitor)
    records = []
    with suppress(
        BadEvidence
    ):  # as after a revocation; such records excuse no rows, and hold up no other windows
        records = prunings(archive, monitor)
    pruned = pruned_manifests(records)
    if any(signed.digest in pruned for signed in manifests):
        yield from (paths.pruning(monitor, number) for number in range(len(records)))
    for digest in dict.fromkeys(signed.document.policy for signed in manifests):
        published = archive.policy(monitor, digest).document
        baseline = archive.get(
            path := paths.baseline(monitor, published.baseline), BaselineRecord
        ).document
        yield from (
            paths.policy(monitor, published.policy.version),
            paths.policy_by_digest(monitor, digest),
        )
        yield from (path, baseline.rows.path, baseline.prepared.path)
    for signed, verdict in zip(manifests, index.verdicts, strict=True):
        yield paths.manifest(monitor, signed.document.sequence)
        if verdict:
            yield paths.verdict(monitor, signed.document.sequence)
        if signed.digest not in pruned:
            yield from (file.path for file in signed.document.files)


def open_bundle(path: Path, trust: Trust, report: AuditReport) -> tuple[Archive, ChainSpan]:
    archive = Archive(store := _ZipStore(path), trust)
    index = archive.get(paths.BUNDLE, Bundle).document
    strays: set[str] = set()
    with suppress(BadEvidence):  # the audit names it
        manifests = [
            archive.manifest(index.monitor, sequence)
            for sequence in range(index.first, index.last + 1)
        ]
        strays = store.files() - {paths.BUNDLE, *_contents(archive, index, manifests)}
    if strays:  # whoever unpacks the file would take them for evidence
        report.add(
            index.monitor, f"the bundle holds {min(strays)!r}, which nothing signed in it names"
        )
    verdicts = {
        sequence: digest for sequence, digest in enumerate(index.verdicts, index.first) if digest
    }
    return archive, ChainSpan(
        index.monitor, index.first, "the bundle's index", {index.last: index.head}, verdicts
    )


class _ZipStore:
    """Read in place, so that no name in the file can reach the disk."""

    is_remote = False

    def __init__(self, path: Path) -> None:
        try:
            self._zip = ZipFile(path)
        except (OSError, BadZipFile) as error:
            raise BadInput(f"cannot read the bundle {path}: {error}") from None
        self._entries = {entry.filename: entry for entry in self._zip.infolist()}
        if len(self._entries) < len(
            self._zip.infolist()
        ):  # another program might show the one that was not checked
            raise BadEvidence(f"{path} has two entries with one name")

    def files(self) -> set[str]:
        return {name for name, entry in self._entries.items() if not entry.is_dir()}

    def read(self, path: str, span: tuple[int, int] | None = None) -> bytes | None:
        if (entry := self._entries.get(path)) is None:
            return None
        if entry.file_size > min(_LARGEST_ENTRY_BYTES, 2**20 + 100 * entry.compress_size):
            raise BadEvidence(f"{path} would unpack to {entry.file_size:,} bytes")
        try:
            with self._zip.open(entry) as file:
                return file.read(entry.file_size)[slice(*span or (None,))]
        except (BadZipFile, zlib.error, OSError, EOFError, RuntimeError) as error:
            raise BadEvidence(f"{path} cannot be unpacked: {error}") from None

    def names(self, folder: str) -> list[str]:
        inside = (
            name.removeprefix(f"{folder}/")
            for name in self._entries
            if name.startswith(f"{folder}/")
        )
        return sorted({name.partition("/")[0] for name in inside})

    def create(self, path: str, data: bytes | memoryview) -> bool:
        raise BadInput("a bundle cannot be changed")

    def delete(self, path: str) -> None:
        raise BadInput("a bundle cannot be changed")

    def erase(self, path: str) -> bool:
        raise BadInput("a bundle cannot be changed")
