"""One partition's work, in the order that makes a crash harmless: files, manifest, publish, checkpoint."""

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from driftseal.assembler.chain import Chain
from driftseal.assembler.checkpoints import Checkpoints, Superseded
from driftseal.assembler.decode import decode
from driftseal.assembler.machine.monitor import MonitorState
from driftseal.assembler.row_buffer import RowBuffer
from driftseal.assembler.runs import Cutter, Run
from driftseal.assembler.sealing import Diverged, Sealer, waves
from driftseal.contracts.avro import ACTIVATION, TICK
from driftseal.contracts.errors import BadEvidence, BadInput
from driftseal.contracts.time import NEVER, SECOND
from driftseal.contracts.windows import Counts
from driftseal.infra.broker import Batch, Topics, Writer, home_partition
from driftseal.infra.evidence import Archive, Signer, paths, sign
from driftseal.infra.evidence.documents import Account, Tally

_ACCOUNTS_PER_TALLY = 500
_UNCLAIMED = ""
_NAMED_LAGGING = 5
_NOTABLE_LAG = 5 * SECOND  # beyond the grace


class Worker:
    def __init__(
        self, partition: int, archive: Archive, signer: Signer, writer: Writer, topics: Topics
    ) -> None:
        self.partition = partition
        self._archive, self._signer, self._writer, self._topics = archive, signer, writer, topics
        self._partitions = archive.partition_count()
        self._checkpoints = Checkpoints(archive, signer, partition)
        self._load()
        self._sealer = Sealer(archive, signer, partition, self._publish)
        self.saved_offset = self._state.machine.next_offset
        self.unsaved_bytes = 0
        self.forwarded: set[str] = set()  # monitors, since the assembler last reported them
        if archive.store.read(paths.unread(partition)) is not None and self._is_behind(
            self.saved_offset
        ):
            self._adopt_the_store()

    def _load(self) -> None:
        self._state = self._checkpoints.load()
        self._cutter = Cutter(self._state.machine.monitors)
        self.untallied: set[str] = set()
        self._holding = RowBuffer(
            self._archive, self._state.spilled, self._checkpoints.require_newest
        )

    def _publish(self, monitor: str, record: bytes) -> None:
        self._writer.send(self._topics.windows, monitor, [record])

    @property
    def mid_run(self) -> bool:
        return self._cutter.waiting

    @property
    def read_until(self) -> int:
        """The log time of the last record that it has applied, or forwarded."""
        time = self._state.machine.time
        return NEVER if time is None else time

    @property
    def monitor_count(self) -> int:
        return len(self._state.machine.monitors)

    def consume(self, batch: Batch) -> None:
        try:
            for run in self._cutter.feed(batch):
                self._step(run)
        except Diverged:
            self._checkpoints.require_newest()
            self._adopt_the_store()
            raise Superseded(
                f"partition {self.partition} has windows whose records the log no longer holds"
            ) from None

    def _step(self, run: Run) -> None:
        machine, chains = self._state.machine, self._state.chains
        if run.deleted:
            self._archive.store.create(paths.unread(self.partition), b"")
            if self._is_behind(sys.maxsize):
                raise Diverged
        decoded = decode(run, self.partition, self._partitions, self._archive.trust)
        for monitor, records in decoded.strays.items():
            self._writer.send(
                self._topics.envelopes, monitor, records, home_partition(monitor, self._partitions)
            )

        self.forwarded.update(decoded.strays)
        step = decoded.step
        placements, closings = machine.apply(step)
        if placements:
            self.unsaved_bytes += self._holding.add(placements, decoded)
        closed = {closing.monitor for closing in closings}
        chains.update((monitor, Chain()) for monitor in sorted(closed - chains.keys()))
        for wave in waves(closings):
            rows = self._holding.release([(closing.monitor, closing.start) for closing in wave])
            self._sealer.seal(wave, rows, chains, step)
        for monitor in closed:
            chains[monitor].forget(machine.monitors[monitor].timeline.amendable)

        named = {
            event.monitor
            for events in (step.activations, step.arrivals, step.rejections, closings)
            for event in events
        }
        named.update(beat.monitor for beat in step.heartbeats if beat.numbered > beat.since)
        self.untallied.update(name if name in machine.monitors else _UNCLAIMED for name in named)
        if step.deleted:
            # An earlier run may have tallied rows as open that are gone now.
            self.untallied.update([_UNCLAIMED, *self._stored_monitors()])
            self._announce_policies()

    def _stored_monitors(self) -> list[str]:
        return [
            name
            for name in self._archive.monitors()
            if home_partition(name, self._partitions) == self.partition
        ]

    def _is_behind(self, offset: int) -> bool:
        chains = self._state.chains
        return any(
            self._sealer.is_behind(name, chains.get(name) or Chain(), offset)
            for name in self._stored_monitors()
        )

    def _announce_policies(self) -> None:
        """The deleted records may have put a policy into effect. Announcing one twice changes nothing."""
        for name in self._stored_monitors():
            with suppress(BadEvidence, BadInput):
                policy = self._archive.newest_policy(name).data.decode()
                activation = ACTIVATION.encode({"monitor": name, "policy": policy})
                self._writer.send(self._topics.envelopes, name, [activation], self.partition)

    def _adopt_the_store(self) -> None:
        """Saves the last checkpoint again, with every window that was sealed after it taken as it stands."""
        self._load()
        state = self._state
        for name in self._stored_monitors():
            for sealed in self._sealer.adopt(name, state.chains.setdefault(name, Chain())):
                for start in state.machine.adopt(sealed):
                    self._holding.drop((name, start))
                self.untallied.add(name)
        state.adoptions += 1
        self.tally()
        self._writer.flush()
        self._checkpoints.save(state)

    def tick(self) -> None:
        self._writer.send(self._topics.envelopes, None, [TICK], self.partition)

    def tally(self) -> None:
        names: Iterator[str] = iter(sorted(self.untallied))
        while accounts := {
            name: self._account(name) for name in islice(names, _ACCOUNTS_PER_TALLY)
        }:
            tally = Tally(
                partition=self.partition, offset=self._state.machine.next_offset, accounts=accounts
            )
            self._writer.send(
                self._topics.results, str(self.partition), [sign(tally, self._signer).data]
            )
        self.untallied.clear()

    def _account(self, name: str) -> Account:
        machine = self._state.machine
        if name == _UNCLAIMED:
            monitor = MonitorState(name, counters=machine.unclaimed)
        else:
            monitor = machine.monitors.get(name) or MonitorState(name)
        counters = monitor.counters
        sealed = (self._state.chains.get(name) or Chain()).fates.counts()
        policy = monitor.timeline.current
        return Account(
            counts=Counts(
                received=counters.received,
                stored=sealed.stored,
                duplicate=sealed.duplicate,
                rejected=counters.rejected | sealed.rejected,
                too_late=counters.too_late,
                lost=machine.offsets_lost if name == _UNCLAIMED else monitor.producers.lost(),
            ),
            open=counters.accepted - sealed.received,
            policy=policy.digest if policy else None,
            last_rejected_offsets=counters.last_rejected_offsets,
            timed_out=monitor.producers.timed_out(),
            lagging=_furthest_behind(monitor),
        )

    def checkpoint(self) -> None:
        offset = self._state.machine.next_offset
        if offset > self.saved_offset:
            self.untallied.update(
                self._state.machine.monitors
            )  # so that no figure from a run before a crash remains
            self.tally()
            self._writer.flush()
            self._holding.spill(self._checkpoints.spills, self.saved_offset, offset)
            self._checkpoints.save(self._state)
            self.saved_offset, self.unsaved_bytes = offset, 0


def _furthest_behind(monitor: MonitorState) -> dict[str, int]:
    """The producers that hold up its live windows most, each with its lag in seconds."""
    if monitor.rules is None or monitor.rules.clock != "wall":
        return {}
    lags = Counter(monitor.producers.lagging(monitor.rules.grace + _NOTABLE_LAG))
    return {name: lag // SECOND for name, lag in lags.most_common(_NAMED_LAGGING)}
