"""One case's evidence in a zip file, laid out as the store is. It carries no keys."""

import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, suppress
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from driftseal.audit import case_file
from driftseal.audit.chain_span import ChainSpan
from driftseal.audit.database_crosscheck import crosschecked_span, sequences_covering
from driftseal.audit.deleted import prevents_replay, verified_deletions
from driftseal.audit.report import AuditReport
from driftseal.contracts.errors import BadEvidence, BadInput
from driftseal.contracts.settings import Settings
from driftseal.evaluator.stored_past import pooled_with
from driftseal.findings.triage.queue import get_case
from driftseal.infra.database import Database
from driftseal.infra.evidence import Archive, Signed, Trust, load_signer, paths, sign
from driftseal.infra.evidence.deletions import Deletions
from driftseal.infra.evidence.documents import BaselineRecord, Bundle, Manifest, Verdict

# Limits against a zip bomb.
_LARGEST_ENTRY_BYTES = 4 * 2**30
_SMALL_ENTRY_BYTES = 2**20  # allowed at any ratio
_HIGHEST_COMPRESSION_RATIO = 100


def export_bundle(settings: Settings, case_id: int, target: Path, has_rows: bool = True) -> Bundle:
    """Writes a new file, and returns its index, which the policy key signs.

    Raises `BadEvidence` if the store and the database disagree on the case's windows.
    """
    archive = Archive.open(settings)
    with closing(Database.open(settings)) as database, database.reading() as connection:
        case = get_case(connection, case_id)
        sequences = sequences_covering(connection, case.monitor, case.since, case.until)
        span = crosschecked_span(connection, case.monitor)
        record = case_file.read_record(connection, case)
    if not sequences:
        raise BadInput(f"case {case_id} rests on no window, so there is nothing to export")
    signer = load_signer(settings, archive.trust, "policy")

    manifests = [archive.manifest(case.monitor, sequence) for sequence in sequences]
    verdicts = [_crosschecked_verdict(archive, manifest, span) for manifest in manifests]
    index = Bundle(
        case=case_id,
        monitor=case.monitor,
        segment=case.segment,
        check=case.check,
        exported_at=datetime.now(UTC),
        first=sequences[0],
        last=sequences[-1],
        head=manifests[-1].digest,
        verdicts=verdicts,
        has_rows=has_rows,
        software=version("driftseal"),
    )
    attachments = case_file.attachments(index, record, _findings(archive, index))
    index = index.model_copy(update={"attachments": case_file.as_files(attachments)})
    contents = dict.fromkeys(_contents(archive, index, manifests))
    _write_zip(target, {paths.BUNDLE: sign(index, signer).data} | attachments, archive, contents)
    return index


def open_bundle(path: Path, trust: Trust, report: AuditReport) -> tuple[Archive, ChainSpan]:
    """The bundle as a store, and the part of a chain that its index promises.

    The report gets what its verdicts found, and any entry that nothing signed names.
    """
    store = _ZipStore(path)
    archive = Archive(store, trust)
    index = archive.get(paths.BUNDLE, Bundle).document
    strays = _stray_files(archive, index, store.files())
    if strays:  # whoever unpacks the file would take them for evidence
        problem = f"the bundle holds {min(strays)!r}, which nothing signed in it names"
        report.add(index.monitor, problem)
    _describe(archive, index, report)
    numbered = enumerate(index.verdicts, index.first)
    span = ChainSpan(
        index.monitor,
        first=index.first,
        is_whole=False,
        crosscheck="the bundle's index",
        manifests={index.last: index.head},
        verdicts={sequence: digest for sequence, digest in numbered if digest},
        has_rows=index.has_rows,
    )
    return archive, span


def policy_files(archive: Archive, monitor: str, digest: str, has_rows: bool = True) -> list[str]:
    """The paths of a policy and of its baseline. What was prepared from rows counts as rows."""
    published = archive.policy(monitor, digest).document
    baseline_path = paths.baseline(monitor, published.baseline)
    baseline = archive.get(baseline_path, BaselineRecord).document
    documents = [
        paths.policy(monitor, published.policy.version),
        paths.policy_by_digest(monitor, digest),
        baseline_path,
    ]
    return [*documents, baseline.rows.path, baseline.prepared.path] if has_rows else documents


def stored_bytes(archive: Archive, path: str) -> bytes:
    """Raises `BadEvidence` if the file is missing."""
    data = archive.store.read(path)
    if data is None:
        raise BadEvidence(f"{path} is missing from the store")
    return data


def _crosschecked_verdict(
    archive: Archive, manifest: Signed[Manifest], span: ChainSpan
) -> str | None:
    """Its digest. The index must not put a signature on a removal or a swap in the store."""
    sequence = manifest.document.sequence
    verdict = archive.verdict(manifest)
    verdict_digest = verdict.digest if verdict else None

    def require_same(path: str, stored: str | None, known: Mapping[int, str]) -> None:
        if sequence in known and known[sequence] != stored:
            raise BadEvidence(f"{path} is missing, or differs from {span.crosscheck}")

    require_same(paths.manifest(span.monitor, sequence), manifest.digest, span.manifests)
    require_same(paths.verdict(span.monitor, sequence), verdict_digest, span.verdicts)
    return verdict_digest


def _findings(archive: Archive, index: Bundle) -> case_file.Findings:
    findings = case_file.Findings(index.segment, index.check)
    for sequence, digest in enumerate(index.verdicts, index.first):
        if digest:
            path = paths.verdict(index.monitor, sequence)
            findings.take(archive.get(path, Verdict, digest).document)
    return findings


def _describe(archive: Archive, index: Bundle, report: AuditReport) -> None:
    """From the verdicts themselves, and not from the summary."""
    report.found.append(case_file.origin_in_words(index))
    with suppress(BadEvidence):  # the audit that follows names the damage
        report.found += _findings(archive, index).in_short()
    for file in index.attachments:
        with report.catching(index.monitor):
            data = archive.get_file(file)
            if file.path == case_file.RECORD:
                report.found.append(case_file.handling_in_words(case_file.parse_record(data)))


def _write_zip(
    target: Path, own: Mapping[str, bytes], archive: Archive, contents: Iterable[str]
) -> None:
    """`own` has the entries that do not come from the store."""
    try:
        bundle = ZipFile(target, "x")
    except OSError as error:
        raise BadInput(f"cannot write {target}: {error.strerror}") from None
    try:
        with bundle:
            for path, data in own.items():
                bundle.writestr(path, data)
            for path in contents:
                bundle.writestr(path, stored_bytes(archive, path))
    except BaseException:
        target.unlink()
        raise


def _contents(archive: Archive, index: Bundle, manifests: list[Signed[Manifest]]) -> Iterator[str]:
    """The paths that belong in the bundle, beside its index. Some come twice."""
    monitor = index.monitor
    yield from archive.trust.allowlist_files(monitor)
    # A record that does not verify, as after a revocation, blocks no other window.
    deletions = verified_deletions(archive, monitor, AuditReport())
    for digest in dict.fromkeys(manifest.document.policy for manifest in manifests):
        yield from policy_files(archive, monitor, digest, index.has_rows)
    for manifest, verdict in zip(manifests, index.verdicts, strict=True):
        yield paths.manifest(monitor, manifest.document.sequence)
        if verdict:
            yield paths.verdict(monitor, manifest.document.sequence)
        if index.has_rows and not deletions.has_lost_rows(manifest):
            yield from (file.path for file in manifest.document.files)
        if verdict:
            yield from _earlier_evidence(archive, deletions, manifest, index.has_rows)


def _earlier_evidence(
    archive: Archive, deletions: Deletions, manifest: Signed[Manifest], has_rows: bool
) -> Iterator[str]:
    """The paths that a window's replay needs from before it, and what excuses any that are gone."""
    monitor = manifest.document.window.monitor
    signed = archive.verdict(manifest)
    if signed is None:
        return
    verdict = signed.document
    if prevents_replay(archive, deletions, manifest, verdict):
        yield from deletions.files()
    pooled = []
    with suppress(BadEvidence):  # they are folded, or else `prevents_replay` has raised
        pooled = pooled_with(archive, manifest.document, verdict)
    if verdict.follows and not deletions.is_folded(verdict.follows.sequence):
        yield paths.verdict(monitor, verdict.follows.sequence)
    for earlier in pooled:
        yield paths.manifest(monitor, earlier.document.sequence)
        if has_rows and not deletions.has_lost_rows(earlier):
            yield from (file.path for file in earlier.document.files)


def _stray_files(archive: Archive, index: Bundle, files: set[str]) -> set[str]:
    sequences = range(index.first, index.last + 1)
    try:
        manifests = [archive.manifest(index.monitor, sequence) for sequence in sequences]
        attached = [file.path for file in index.attachments]
        return files - {paths.BUNDLE, *attached, *_contents(archive, index, manifests)}
    except BadEvidence:  # the audit that follows names the damage
        return set()


class _ZipStore:
    """A read-only store. It is never unpacked, so that no name in it can reach the disk."""

    is_remote = False

    def __init__(self, path: Path) -> None:
        try:
            self._zip = ZipFile(path)
        except (OSError, BadZipFile) as error:
            raise BadInput(f"cannot read the bundle {path}: {error}") from None
        entries = self._zip.infolist()
        self._entries = {entry.filename: entry for entry in entries}
        # Of two with one name, another program might show the one that was not checked.
        if len(self._entries) < len(entries):
            raise BadEvidence(f"{path} has two entries with one name")

    def files(self) -> set[str]:
        return {name for name, entry in self._entries.items() if not entry.is_dir()}

    def read(self, path: str, span: tuple[int, int] | None = None) -> bytes | None:
        entry = self._entries.get(path)
        if entry is None:
            return None
        plausible_size = _SMALL_ENTRY_BYTES + _HIGHEST_COMPRESSION_RATIO * entry.compress_size
        if entry.file_size > min(_LARGEST_ENTRY_BYTES, plausible_size):
            raise BadEvidence(f"{path} would unpack to {entry.file_size:,} bytes")
        try:
            with self._zip.open(entry) as file:
                data = file.read(entry.file_size)
        except (BadZipFile, zlib.error, OSError, EOFError, RuntimeError) as error:
            raise BadEvidence(f"{path} cannot be unpacked: {error}") from None
        return data[span[0] : span[1]] if span else data

    def names(self, folder: str) -> list[str]:
        prefix = f"{folder}/"
        inside = [name.removeprefix(prefix) for name in self._entries if name.startswith(prefix)]
        return sorted({name.partition("/")[0] for name in inside})

    def create(self, path: str, data: bytes | memoryview) -> bool:
        raise BadInput("a bundle cannot be changed")

    def delete(self, path: str) -> None:
        raise BadInput("a bundle cannot be changed")

    def erase(self, path: str) -> bool:
        raise BadInput("a bundle cannot be changed")
