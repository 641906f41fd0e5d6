"""Signs a policy and its baseline, stores them, and puts them into effect."""

from base64 import b64encode
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from driftseal.contracts import limits
from driftseal.contracts.avro import ACTIVATION
from driftseal.contracts.errors import BadEvidence, BadInput, BadPolicy, NoPolicy
from driftseal.contracts.settings import Settings
from driftseal.infra import broker
from driftseal.infra.broker import Log, home_partition
from driftseal.infra.evidence import Archive, Signed, Signer, load_signer, paths, sign
from driftseal.infra.evidence.documents import BaselineRecord, Origin, PublishedPolicy
from driftseal.infra.evidence.signing import payload_of
from driftseal.offline import fit
from driftseal.offline.progress import working
from driftseal.policy import Policy
from driftseal.policy.file import read_policy
from driftseal.policy.suite import Suite
from driftseal.rows import layout
from driftseal.rows.order import row_digest

_LARGEST_POLICY_BYTES = limits.ENVELOPE_BYTES * 0.9
_ANY_DIGEST = "0" * 64


def publish_file(
    settings: Settings, file: Path, reference: Path | None
) -> tuple[Signed[PublishedPolicy], int]:
    """Fits and publishes a policy file. Returns the signed policy and its count of reference rows.

    `reference` takes the place of the files that the policy names.
    """
    policy, named_files = read_policy(file)
    monitor, _ = policy.require_publishable()
    source = reference or named_files
    if not source:
        raise BadInput(f"{file} names no reference file: give one with --reference")
    archive = Archive.open(settings)
    # A version may follow one whose key was revoked.
    with suppress(NoPolicy, BadEvidence):
        require_running(archive.newest_policy(monitor).document.policy)
    log = broker.connect(settings)
    signer = load_signer(settings, archive.trust, "policy")
    with working("Fitting the baseline"):
        suite = fit(source, policy).suite
    return publish(suite, archive, signer, log), suite.reference.num_rows


def publish(
    suite: Suite, archive: Archive, signer: Signer, log: Log, origin: Origin | None = None
) -> Signed[PublishedPolicy]:
    """Publishing the newest version again, unchanged, only repeats its announcement.

    Raises `BadPolicy` if the policy has expired, or has changed without a higher version.
    """
    require_fit_to_publish(suite, origin)
    monitor, _ = suite.policy.require_publishable()

    # A new version does not read the old one, so it can follow one whose key was revoked.
    if suite.policy.version > archive.newest_version(monitor):
        baseline = archive.put_baseline(monitor, suite.reference, suite.prepared, signer)
        signed = store_version(_document(suite.policy, baseline.digest, origin), archive, signer)
    else:
        signed = archive.newest_policy(monitor)
    _require_same(monitor, signed.document, suite, archive)
    announce(signed, archive, log)
    return signed


def published_policy(settings: Settings, monitor: str) -> Signed[PublishedPolicy]:
    """The monitor's newest, verified. Raises `NoPolicy` if it has none."""
    return Archive.open(settings).newest_policy(monitor)


def require_fit_to_publish(suite: Suite, origin: Origin | None) -> None:
    """Raises `BadPolicy` for all that can be seen before anything is written."""
    suite.policy.require_publishable()
    require_unexpired(suite.policy)
    _require_declared_columns(suite)
    payload = payload_of(_document(suite.policy, _ANY_DIGEST, origin))
    size = len(b64encode(payload))
    if size > _LARGEST_POLICY_BYTES:
        raise BadPolicy(
            f"bad policy: signed, it takes {size:,} bytes, more than one record can hold"
        )


def require_running(published: Policy) -> None:
    """Only `resume` brings back a monitor that was paused or retired."""
    monitor = published.monitor
    if published.stopped:
        raise BadInput(f"{monitor} is {published.stopped}: run `driftseal resume {monitor}` first")


def require_unexpired(policy: Policy) -> None:
    expired = policy.expired_by(datetime.now(UTC))
    if expired:
        raise BadPolicy(expired.sentence())


def store_version(
    document: PublishedPolicy, archive: Archive, signer: Signer
) -> Signed[PublishedPolicy]:
    """Returns what the store then holds for this version, which may be another publisher's."""
    monitor, _ = document.policy.require_publishable()
    return archive.put(paths.policy(monitor, document.policy.version), sign(document, signer))


def announce(signed: Signed[PublishedPolicy], archive: Archive, log: Log) -> None:
    """Puts a stored version into effect. Doing so twice is harmless."""
    policy = signed.document.policy
    monitor, _ = policy.require_publishable()
    archive.put(paths.policy_by_digest(monitor, signed.digest), signed)
    activation = ACTIVATION.encode({"monitor": monitor, "policy": signed.data.decode()})
    home = home_partition(monitor, archive.partition_count())
    writer = log.writer()
    writer.send(log.topics.envelopes, monitor, [activation], home)
    # So that the findings service expects results even if no assembler ever runs.
    writer.send(log.topics.results, monitor, [signed.data])
    writer.flush()
    archive.store.create(paths.announced(monitor, policy.version), b"")


def _document(policy: Policy, baseline: str, origin: Origin | None) -> PublishedPolicy:
    now = datetime.now(UTC)
    return PublishedPolicy(policy=policy, baseline=baseline, issued_at=now, origin=origin)


def _require_declared_columns(suite: Suite) -> None:
    policy = suite.policy
    checked = policy.checked_layout
    names = {layout.numeric(name): name for name in checked.numeric}
    names |= {layout.categorical(name): name for name in checked.categorical}
    if policy.output and policy.output.labels and policy.columns.output:
        names[layout.LABEL] = policy.columns.output
    present = set(suite.reference.schema.names)
    absent = [repr(name) for column, name in names.items() if column not in present]
    if absent:
        raise BadPolicy(f"bad policy: the reference has no column {', '.join(absent)}")


def _require_same(monitor: str, stored: PublishedPolicy, suite: Suite, archive: Archive) -> None:
    path = paths.baseline(monitor, stored.baseline)
    baseline = archive.get(path, BaselineRecord, stored.baseline).document
    if stored.policy != suite.policy or baseline.row_digest != row_digest([suite.reference]):
        version = stored.policy.version
        raise BadPolicy(
            f"bad policy: version: {monitor} is at version {version}; "
            f"to change it, set version = {version + 1}"
        )
