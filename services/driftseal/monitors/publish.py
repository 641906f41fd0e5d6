"""A policy and its baseline are signed, stored, and put into effect."""

from datetime import UTC, datetime

from driftseal.contracts import limits
from driftseal.contracts.avro import ACTIVATION
from driftseal.contracts.errors import BadPolicy
from driftseal.infra.broker import Log, home_partition
from driftseal.infra.evidence import Archive, Signed, Signer, paths, sign
from driftseal.infra.evidence.documents import BaselineRecord, PublishedPolicy
from driftseal.policy.suite import Suite
from driftseal.rows import layout
from driftseal.rows.order import row_digest


def publish(suite: Suite, archive: Archive, signer: Signer, log: Log) -> Signed[PublishedPolicy]:
    """Publishing the newest version again, unchanged, only repeats its announcement."""
    monitor, _ = suite.policy.require_publishable()
    expired = suite.policy.expired_by(datetime.now(UTC))
    if expired:
        raise BadPolicy(expired.sentence())
    _require_declared_columns(suite)
    signed = _store(monitor, suite, archive, signer)
    archive.put(paths.policy_by_digest(monitor, signed.digest), signed)
    writer = log.writer()
    activation = ACTIVATION.encode({"monitor": monitor, "policy": signed.data.decode()})
    writer.send(
        log.topics.envelopes,
        monitor,
        [activation],
        home_partition(monitor, archive.partition_count()),
    )
    # So that the findings service expects results even if no assembler ever runs.
    writer.send(log.topics.results, monitor, [signed.data])
    writer.flush()
    return signed


def _require_declared_columns(suite: Suite) -> None:
    keep, columns = suite.policy.layout, suite.policy.columns
    needed = {layout.numeric(name): name for name in keep.numeric}
    needed |= {layout.categorical(name): name for name in keep.categorical}
    if suite.policy.output and columns.output:
        needed[layout.LABEL] = columns.output
    if absent := [
        name for column, name in needed.items() if column not in suite.reference.schema.names
    ]:
        raise BadPolicy(f"bad policy: the reference has no column {', '.join(map(repr, absent))}")


def _store(monitor: str, suite: Suite, archive: Archive, signer: Signer) -> Signed[PublishedPolicy]:
    policy = suite.policy
    if archive.newest_version(monitor) >= policy.version:
        newest = archive.newest_policy(monitor)
    else:  # the older one is not read, so a policy can follow one whose key was revoked
        baseline = archive.put_baseline(monitor, suite.reference, suite.prepared, signer)
        mine = sign(
            PublishedPolicy(policy=policy, baseline=baseline.digest, issued_at=datetime.now(UTC)),
            signer,
        )
        if len(mine.data) > limits.ENVELOPE_BYTES * 0.9:
            raise BadPolicy(
                f"bad policy: signed, it takes {len(mine.data):,} bytes, more than one record can hold"
            )
        newest = archive.put(paths.policy(monitor, policy.version), mine)
    stored = newest.document
    record = archive.get(
        paths.baseline(monitor, stored.baseline), BaselineRecord, stored.baseline
    ).document
    if stored.policy != policy or record.row_digest != row_digest([suite.reference]):
        version = stored.policy.version
        raise BadPolicy(
            f"bad policy: version: {monitor} is at version {version}; to change it, set version = {version + 1}"
        )
    return newest
