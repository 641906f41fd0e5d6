"""Signs a policy and its baseline, stores them, and puts them into effect."""

from datetime import UTC, datetime
from pathlib import Path

from driftseal.contracts import limits
from driftseal.contracts.avro import ACTIVATION
from driftseal.contracts.errors import BadInput, BadPolicy
from driftseal.contracts.settings import Settings
from driftseal.infra import broker
from driftseal.infra.broker import Log, home_partition
from driftseal.infra.evidence import Archive, Signed, Signer, load_signer, paths, sign
from driftseal.infra.evidence.documents import BaselineRecord, PublishedPolicy
from driftseal.offline import fit
from driftseal.offline.progress import working
from driftseal.policy.file import read_policy
from driftseal.policy.suite import Suite
from driftseal.rows import layout
from driftseal.rows.order import row_digest

_LARGEST_POLICY_BYTES = limits.ENVELOPE_BYTES * 0.9


def publish_file(
    settings: Settings, file: Path, reference: Path | None
) -> tuple[Signed[PublishedPolicy], int]:
    """Fits and publishes a policy file. Returns the signed policy and its count of reference rows.

    `reference` takes the place of the files that the policy names.
    """
    policy, named_files = read_policy(file)
    policy.require_publishable()
    source = reference or named_files
    if not source:
        raise BadInput(f"{file} names no reference file: give one with --reference")
    archive = Archive.open(settings)
    log = broker.connect(settings)
    signer = load_signer(settings, archive.trust, "policy")
    with working("Fitting the baseline"):
        suite = fit(source, policy).suite
    return publish(suite, archive, signer, log), suite.reference.num_rows


def publish(suite: Suite, archive: Archive, signer: Signer, log: Log) -> Signed[PublishedPolicy]:
    """Publishing the newest version again, unchanged, only repeats its announcement.

    Raises `BadPolicy` if the policy has expired, or has changed without a higher version.
    """
    monitor, _ = suite.policy.require_publishable()
    expired = suite.policy.expired_by(datetime.now(UTC))
    if expired:
        raise BadPolicy(expired.sentence())
    _require_declared_columns(suite)

    # A new version does not read the old one, so it can follow one whose key was revoked.
    if suite.policy.version > archive.newest_version(monitor):
        signed = _store(monitor, suite, archive, signer)
    else:
        signed = archive.newest_policy(monitor)
    _require_same(monitor, signed.document, suite, archive)
    archive.put(paths.policy_by_digest(monitor, signed.digest), signed)
    _announce(monitor, signed, log, archive.partition_count())
    return signed


def published_policy(settings: Settings, monitor: str) -> Signed[PublishedPolicy]:
    """The monitor's newest, verified. Raises `NoPolicy` if it has none."""
    return Archive.open(settings).newest_policy(monitor)


def _require_declared_columns(suite: Suite) -> None:
    policy = suite.policy
    names = {layout.numeric(name): name for name in policy.layout.numeric}
    names |= {layout.categorical(name): name for name in policy.layout.categorical}
    if policy.output and policy.columns.output:
        names[layout.LABEL] = policy.columns.output
    present = set(suite.reference.schema.names)
    absent = [repr(name) for column, name in names.items() if column not in present]
    if absent:
        raise BadPolicy(f"bad policy: the reference has no column {', '.join(absent)}")


def _store(monitor: str, suite: Suite, archive: Archive, signer: Signer) -> Signed[PublishedPolicy]:
    """Returns what the store then holds for this version, which may be another publisher's."""
    baseline = archive.put_baseline(monitor, suite.reference, suite.prepared, signer)
    document = PublishedPolicy(
        policy=suite.policy, baseline=baseline.digest, issued_at=datetime.now(UTC)
    )
    signed = sign(document, signer)
    if len(signed.data) > _LARGEST_POLICY_BYTES:
        raise BadPolicy(
            f"bad policy: signed, it takes {len(signed.data):,} bytes, "
            "more than one record can hold"
        )
    return archive.put(paths.policy(monitor, suite.policy.version), signed)


def _require_same(monitor: str, stored: PublishedPolicy, suite: Suite, archive: Archive) -> None:
    path = paths.baseline(monitor, stored.baseline)
    baseline = archive.get(path, BaselineRecord, stored.baseline).document
    if stored.policy != suite.policy or baseline.row_digest != row_digest([suite.reference]):
        version = stored.policy.version
        raise BadPolicy(
            f"bad policy: version: {monitor} is at version {version}; "
            f"to change it, set version = {version + 1}"
        )


def _announce(monitor: str, signed: Signed[PublishedPolicy], log: Log, partitions: int) -> None:
    activation = ACTIVATION.encode({"monitor": monitor, "policy": signed.data.decode()})
    writer = log.writer()
    writer.send(log.topics.envelopes, monitor, [activation], home_partition(monitor, partitions))
    # So that the findings service expects results even if no assembler ever runs.
    writer.send(log.topics.results, monitor, [signed.data])
    writer.flush()
