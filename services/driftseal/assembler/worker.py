"""One partition's work, in the order that makes a crash harmless: files, manifest, publish, checkpoint."""

from collections.abc import Iterator
from itertools import islice

from driftseal.assembler.checkpoints import Checkpoints
from driftseal.assembler.decode import decode
from driftseal.assembler.holding import Holding
from driftseal.assembler.runs import Cutter, Run
from driftseal.assembler.sealing import Chain, Sealer
from driftseal.broker import Batch, Topics, Writer, home_partition
from driftseal.contracts.avro import TICK
from driftseal.contracts.documents import Account, Counts, Tally
from driftseal.evidence import Archive, Signer, sign

_ACCOUNTS_PER_TALLY = 500
_UNCLAIMED = ""


class Worker:
    def __init__(self, partition: int, archive: Archive, signer: Signer, writer: Writer, topics: Topics) -> None:
        self.partition = partition
        self._archive, self._signer, self._writer, self._topics = archive, signer, writer, topics
        self._partitions = archive.partition_count()
        self._checkpoints = Checkpoints(archive, signer, partition)
        self._state = self._checkpoints.load()
        self._holding = Holding(archive, self._state.spilled)
        self._sealer = Sealer(archive, signer, partition)
        self._cutter = Cutter()
        self.saved_offset = self._state.machine.next_offset
        self.unsaved_bytes = 0
        self.untallied: set[str] = set()

    @property
    def mid_run(self) -> bool:
        return self._cutter.waiting

    def consume(self, batch: Batch) -> None:
        for run in self._cutter.feed(batch):
            self._step(run)

    def _step(self, run: Run) -> None:
        machine, chains = self._state.machine, self._state.chains
        decoded = decode(run, self.partition, self._partitions, self._archive.trust)
        for monitor, records in decoded.strays.items():
            self._writer.send(self._topics.envelopes, monitor, records, home_partition(monitor, self._partitions))

        step = decoded.step
        placements, closings = machine.apply(step)
        for placement in placements:
            self._holding.add(placement, decoded.envelopes[placement.monitor])
        for closing in closings:
            rows, chain = (
                self._holding.release(closing.monitor, closing.start),
                chains.setdefault(closing.monitor, Chain()),
            )
            manifests = self._sealer.seal(closing, rows, chain, step.next_offset - 1)
            self._writer.send(self._topics.windows, closing.monitor, [manifest.data for manifest in manifests])
        for monitor in {closing.monitor for closing in closings}:
            timeline = machine.monitors[monitor].timeline
            chains[monitor].forget(timeline.closed_until, timeline.amendable)

        self.unsaved_bytes += run.size
        named = {
            event.monitor for events in (step.activations, step.arrivals, step.refusals, closings) for event in events
        }
        named.update(beat.monitor for beat in step.heartbeats if beat.numbered > beat.since)
        self.untallied.update(name if name in machine.monitors else _UNCLAIMED for name in named)
        if step.deleted:
            self.untallied.add(_UNCLAIMED)

    def tick(self) -> None:
        self._writer.send(self._topics.envelopes, None, [TICK], self.partition)

    def tally(self) -> None:
        names: Iterator[str] = iter(sorted(self.untallied))
        while accounts := {name: self._account(name) for name in islice(names, _ACCOUNTS_PER_TALLY)}:
            tally = Tally(partition=self.partition, offset=self._state.machine.next_offset, accounts=accounts)
            self._writer.send(self._topics.results, str(self.partition), [sign(tally, self._signer).data])
        self.untallied.clear()

    def _account(self, name: str) -> Account:
        machine, chain = self._state.machine, self._state.chains.get(name) or Chain()
        monitor = machine.monitors.get(name)
        books, terms = (monitor.books, monitor.timeline.current) if monitor else (machine.unclaimed, None)
        return Account(
            counts=Counts(
                received=books.received,
                stored=chain.stored,
                duplicate=chain.duplicate,
                rejected=books.rejected,
                too_late=books.too_late,
                lost=monitor.producers.lost() if monitor else machine.offsets_lost,
            ),
            open=books.accepted - chain.stored - chain.duplicate,
            policy=terms.digest if terms else None,
            last_rejected_offsets=books.last_rejected_offsets,
        )

    def checkpoint(self) -> None:
        offset = self._state.machine.next_offset
        if offset > self.saved_offset:
            self.tally()
            self._writer.flush()
            self._holding.spill(self._checkpoints.spills, self.saved_offset, offset)
            self._checkpoints.save(self._state)
            self.saved_offset, self.unsaved_bytes = offset, 0
