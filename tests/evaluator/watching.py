"""An evaluator whose calls to the store are watched, and what it leaves on the log."""

from contextlib import closing

from driftseal.evaluator import Evaluator
from driftseal.infra.evidence import Archive
from driftseal.infra.evidence.documents import Verdict
from driftseal.infra.evidence.signing import payload_type
from driftseal.runtime.supervisor import Supervisor
from driftseal.runtime.wiring import signing_as
from tests.support.chain import Chain, WatchedStore
from tests.support.machine import eventually
from tests.support.samples import MONITOR, payments, policy


def chain_of(site, monitor=MONITOR, **changes):
    site.publish(payments(500), policy(monitor=monitor, **changes))
    return Chain(site, monitor)


def in_files(frame, rows=400):
    return [frame[start : start + rows] for start in range(0, len(frame), rows)]


def evaluating(site, before):
    """The evaluator's thread, which calls `before` ahead of each call to the store."""

    def evaluator(settings):
        log, archive, signer = signing_as("evaluator", settings)
        return Evaluator(log, Archive(WatchedStore(archive.store, before), archive.trust), signer)

    return Supervisor(site.settings, [evaluator])


def committed(site):
    topic = site.log.topics.windows
    return site.log.progress("evaluator", [topic]).commits.get((topic, 0), 0)


def published(site, count):
    """The monitors and sequences of the first verdicts on the log."""
    records = []

    def has_enough():
        values = [value for batch in reader.poll(0.1) for value in batch.values]
        records.extend(value for value in values if payload_type(Verdict).encode() in value)
        return len(records) >= count

    with closing(site.log.reader("test", [site.log.topics.results])) as reader:
        eventually(has_enough)
    verdicts = [site.archive.receive(record, Verdict).document for record in records]
    return [(verdict.window.monitor, verdict.sequence) for verdict in verdicts]
