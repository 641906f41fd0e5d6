"""The store, seen through the trust file: whatever is read here has been verified."""

import io
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftseal.contracts import limits
from driftseal.contracts.canonical import sha256
from driftseal.contracts.errors import BadEvidence, BadInput, NoPolicy
from driftseal.contracts.names import is_monitor_name
from driftseal.contracts.settings import Settings
from driftseal.infra.evidence import paths
from driftseal.infra.evidence.documents import (
    BaselineRecord,
    Checkpoint,
    File,
    Manifest,
    PublishedPolicy,
    Verdict,
)
from driftseal.infra.evidence.overlap import overlapped
from driftseal.infra.evidence.signing import D, Signed, Signer, sign, verify
from driftseal.infra.evidence.store import Store, open_store
from driftseal.infra.evidence.trust import Trust
from driftseal.rows.layout import concat_rows
from driftseal.rows.order import RowDigest, row_digest
from driftseal.rows.parquet import from_parquet, to_parquet

Arrays = dict[str, NDArray[Any]]
_CACHED_POLICIES = 10_000
_NUMBERED = re.compile(r"[0-9]{12}\.json")
_POINTER = re.compile(rb"verdict (?P<monitor>[!-~]{1,128}) (?P<sequence>\d{1,12})")


class Archive:
    """Any read raises `BadEvidence` if it fails verification, and any call `Unavailable`."""

    def __init__(self, store: Store, trust: Trust) -> None:
        self.store = store
        self.trust = trust
        trust.read_allowlists_from(store)
        self._policies = lru_cache(_CACHED_POLICIES)(self._policy)

    @classmethod
    def open(cls, settings: Settings) -> Self:
        return cls(open_store(settings), Trust.load(settings))

    def create_all(self, contents: Mapping[str, bytes]) -> list[bool]:
        """Writes many paths at once. For each, False if it existed."""

        def create(path: str) -> bool:
            return self.store.create(path, contents[path])

        return overlapped(self.store, create, contents)

    # Documents and files

    def find(self, path: str, kind: type[D]) -> Signed[D] | None:
        """The document at `path`, or None if there is none."""
        data = self.store.read(path)
        if data is None:
            return None
        try:
            return verify(data, self.trust, kind)
        except BadEvidence as error:
            raise BadEvidence(f"{path}: {error}") from None

    def get(self, path: str, kind: type[D], digest: str | None = None) -> Signed[D]:
        """The document at `path`, which must exist, and have `digest` if that is given."""
        signed = self.find(path, kind)
        if signed is None:
            raise BadEvidence(f"{path} is missing from the store")
        if digest not in (None, signed.digest):
            raise BadEvidence(f"{path} is another {kind.kind} than the one that was signed for")
        return signed

    def put(self, path: str, signed: Signed[D]) -> Signed[D]:
        """Returns the document now at `path`: this one, or one that was stored there first."""
        if self.store.create(path, signed.data):
            return signed
        return self.get(path, type(signed.document))

    def receive(self, record: bytes, *kinds: type[D]) -> Signed[D]:
        """The document in a record of the log, or the stored verdict that the record points to."""
        pointer = _POINTER.fullmatch(record)
        if pointer:
            monitor = pointer["monitor"].decode()
            if is_monitor_name(monitor):
                record = self.store.read(paths.verdict(monitor, int(pointer["sequence"]))) or b""
        return verify(record, self.trust, *kinds)

    def put_file(self, folder: str, suffix: str, data: bytes, prefix: str = "") -> File:
        file = named_file(folder, suffix, data, prefix)
        self.store.create(file.path, data)
        return file

    def get_file(self, file: File, offset: int | None = None) -> bytes:
        """A whole file, or with `offset` one that lies within another."""
        span = None if offset is None else (offset, offset + file.size)
        data = self.store.read(file.path, span)
        if data is None:
            raise BadEvidence(f"{file.path} is missing from the store")
        if sha256(data) != file.sha256:
            raise BadEvidence(f"{file.path} does not have the hash that was signed")
        return data

    def numbers(self, folder: str) -> list[int]:
        """The numbers of a folder's numbered documents, ascending."""
        return [int(name[:12]) for name in self.store.names(folder) if _NUMBERED.fullmatch(name)]

    # Policies and baselines

    def monitors(self) -> list[str]:
        return [paths.monitor_of(folder) for folder in self.store.names(paths.MONITORS)]

    def policy(self, monitor: str, digest: str) -> Signed[PublishedPolicy]:
        # The edition is part of the cache's key, so a change of trust verifies each anew.
        return self._policies(monitor, digest, self.trust.edition())

    def _policy(self, monitor: str, digest: str, _edition: object) -> Signed[PublishedPolicy]:
        return self.get(paths.policy_by_digest(monitor, digest), PublishedPolicy, digest)

    def policy_version(self, monitor: str, version: int) -> Signed[PublishedPolicy]:
        path = paths.policy(monitor, version)
        signed = self.get(path, PublishedPolicy)
        policy = signed.document.policy
        if policy.monitor != monitor or policy.version != version:
            raise BadEvidence(f"{path} was signed for another monitor or version")
        return signed

    def newest_version(self, monitor: str) -> int:
        """Zero before the first."""
        return max(self.numbers(paths.policies(monitor)), default=0)

    def newest_policy(self, monitor: str) -> Signed[PublishedPolicy]:
        return self.policy_version(monitor, self.policy_versions(monitor)[0])

    def policy_versions(self, monitor: str) -> list[int]:
        """The newest first. Raises `NoPolicy` when there is none."""
        versions = self.numbers(paths.policies(monitor)) if is_monitor_name(monitor) else []
        if not versions:
            raise NoPolicy(
                f"the monitor {monitor[:200]!r} has no published policy: "
                "check its name, or run `driftseal apply` on its file"
            )
        return versions[::-1]

    def put_baseline(
        self, monitor: str, rows: pa.Table, prepared: Arrays, signer: Signer
    ) -> Signed[BaselineRecord]:
        """Stores reference rows and the arrays prepared from them, under a signed record."""
        arrays = io.BytesIO()
        np.savez(arrays, allow_pickle=False, **prepared)
        record = BaselineRecord(
            rows=self.put_file(paths.baselines(monitor), ".parquet", to_parquet(rows)),
            row_count=rows.num_rows,
            row_digest=row_digest([rows]),
            prepared=self.put_file(paths.baselines(monitor), ".npz", arrays.getvalue()),
            signer=signer.public_key.keyid,
        )
        signed = sign(record, signer)
        return self.put(paths.baseline(monitor, signed.digest), signed)

    def baseline_record(self, monitor: str, digest: str) -> BaselineRecord:
        return self.get(paths.baseline(monitor, digest), BaselineRecord, digest).document

    def baseline(self, monitor: str, digest: str) -> tuple[pa.Table, Arrays]:
        """The reference rows, and the arrays prepared from them."""
        record = self.baseline_record(monitor, digest)
        prepared = io.BytesIO(self.get_file(record.prepared))
        with np.load(prepared, allow_pickle=False) as arrays:
            return self._rows([record.rows], record.row_digest), dict(arrays)

    # Windows

    def manifests(self, monitor: str) -> Iterator[Signed[Manifest]]:
        """In the order of the chain."""
        sequences = self.numbers(paths.manifests(monitor))
        return (self.manifest(monitor, sequence) for sequence in sequences)

    def manifest(self, monitor: str, sequence: int) -> Signed[Manifest]:
        path = paths.manifest(monitor, sequence)
        signed = self.get(path, Manifest)
        if (signed.document.window.monitor, signed.document.sequence) != (monitor, sequence):
            raise BadEvidence(f"{path} was signed for another place in a chain")
        return signed

    def verdict(self, manifest: Signed[Manifest]) -> Signed[Verdict] | None:
        """None while the window has not been judged."""
        path = paths.verdict(manifest.document.window.monitor, manifest.document.sequence)
        signed = self.find(path, Verdict)
        if signed and not _is_verdict_on(signed.document, manifest):
            raise BadEvidence(f"{path} is the verdict on another manifest")
        return signed

    def window_rows(self, manifest: Manifest) -> pa.Table:
        return self._rows(manifest.files, manifest.row_digest)

    def _rows(self, files: list[File], digest: str) -> pa.Table:
        return concat_rows(list(self.parts(files, digest)))

    def parts(self, files: list[File], digest: str) -> Iterator[pa.Table]:
        """One file's rows at a time. Their digest is checked after the last."""
        running = RowDigest()
        for file in files:
            try:
                part = from_parquet(self.get_file(file))
                running.update(part)
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError):
                raise BadEvidence(f"{file.path} does not hold rows") from None
            yield part
        if running.hexdigest() != digest:
            raise BadEvidence("the rows do not have the digest that was signed")

    # Partitions

    def checkpoint(self, partition: int, name: str) -> Checkpoint:
        path = f"{paths.checkpoints(partition)}/{name}"
        checkpoint = self.get(path, Checkpoint).document
        if checkpoint.partition != partition or not name.startswith(f"{checkpoint.offset:020}"):
            raise BadEvidence(f"{path} was signed for another partition or offset")
        return checkpoint

    def fix_partition_count(self, count: int) -> int:
        """Stores the count unless one is stored, and returns the stored one.

        So monitors stay in their partitions if the topic grows later.
        """
        self.store.create(paths.PARTITION_COUNT, str(count).encode())
        return self.partition_count()

    def partition_count(self) -> int:
        data = self.store.read(paths.PARTITION_COUNT)
        if data is None:
            raise BadInput(
                "the evidence store is not set up: run `driftseal init`, or set DRIFTSEAL_STORE"
            )
        return int(data)


def named_file(folder: str, suffix: str, data: bytes, prefix: str = "") -> File:
    """Named by its content, so writing it again changes nothing."""
    digest = sha256(data)
    return File(path=f"{folder}/{prefix}{digest}{suffix}", sha256=digest, size=len(data))


def as_record(verdict: Signed[Verdict]) -> bytes:
    """The log's record of a stored verdict: itself, or a pointer if it is too large."""
    if len(verdict.data) <= limits.ENVELOPE_BYTES:
        return verdict.data
    return f"verdict {verdict.document.window.monitor} {verdict.document.sequence}".encode()


def _is_verdict_on(verdict: Verdict, manifest: Signed[Manifest]) -> bool:
    return (
        verdict.manifest == manifest.digest
        and verdict.window == manifest.document.window
        and verdict.sequence == manifest.document.sequence
        and verdict.policy == manifest.document.policy
    )
