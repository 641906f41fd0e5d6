"""One partition's work, in an order that survives a crash: files, manifest, publish, checkpoint."""

import sys
from collections import Counter
from contextlib import suppress

from driftseal.assembler.chain import Chain
from driftseal.assembler.checkpoints import Checkpoints, Superseded
from driftseal.assembler.decode import decode
from driftseal.assembler.machine import ClosedWindow, Step
from driftseal.assembler.machine.monitor import MonitorState
from driftseal.assembler.row_buffer import RowBuffer
from driftseal.assembler.runs import Cutter, Run
from driftseal.assembler.sealing import Diverged, Sealer, waves
from driftseal.contracts.avro import ACTIVATION, TICK
from driftseal.contracts.errors import BadEvidence, BadInput
from driftseal.contracts.time import HOUR, NEVER, SECOND, now
from driftseal.contracts.windows import Counts
from driftseal.infra.broker import Batch, Topics, Writer, home_partition
from driftseal.infra.evidence import Archive, Signer, paths, sign
from driftseal.infra.evidence.documents import Account, Tally
from driftseal.infra.evidence.overlap import overlapped

_ACCOUNTS_PER_TALLY = 500
_UNCLAIMED = ""  # the account of records that belong to no known monitor
_NAMED_LAGGING = 5
_IDLE_PERIOD = HOUR
_MOST_IDLE_RECORDS = 500_000  # which a restart reads again


class Worker:
    """Resumes from the partition's checkpoint. Raises `BadEvidence` if that does not verify."""

    def __init__(
        self, partition: int, archive: Archive, signer: Signer, writer: Writer, topics: Topics
    ) -> None:
        self.partition = partition
        self._archive = archive
        self._signer = signer
        self._writer = writer
        self._topics = topics
        self._partitions = archive.partition_count()
        self._checkpoints = Checkpoints(archive, signer, partition)
        self._has_lost_records = archive.store.read(paths.unread(partition)) is not None
        self._load()
        self._sealer = Sealer(archive, signer, partition, self._publish)
        self.saved_offset = self._state.machine.next_offset
        self.unsaved_bytes = 0
        self.forwarded: set[str] = set()  # monitors, since the assembler last reported them
        self._blocked: set[str] = set()  # monitors that wait for a silent producer
        is_behind = self._has_lost_records and self._is_behind(self.saved_offset)
        if is_behind or self._is_behind_retention():
            self._adopt_the_store()

    def _is_behind_retention(self) -> bool:
        """Whether windows that this state lacks are folded, as after the loss of a checkpoint."""

        def is_behind(name: str) -> bool:
            return self._sealer.is_behind_retention(name, self._state.chains.get(name) or Chain())

        return any(overlapped(self._archive.store, is_behind, self._stored_monitors()))

    def _load(self) -> None:
        self._state = self._checkpoints.load()
        self._cutter = Cutter(self._state.machine.monitors)
        self.untallied: set[str] = set()  # monitors whose counts may have changed since their tally
        self._tallied: dict[str, Account] = {}  # as last published
        self._all_tallied_at = NEVER  # these two in log time
        self._saved_at = NEVER
        self._has_news = False  # since the last checkpoint
        self._rows = RowBuffer(self._archive, self._state.spilled, self._checkpoints.require_newest)

    def _publish(self, monitor: str, record: bytes) -> None:
        self._writer.send(self._topics.windows, monitor, [record])

    @property
    def mid_run(self) -> bool:
        """Whether records wait for their run to end."""
        return self._cutter.waiting

    @property
    def read_until(self) -> int:
        """The log time of the last record that it has applied, or forwarded."""
        time = self._state.machine.time
        return NEVER if time is None else time

    @property
    def next_offset(self) -> int:
        return self._state.machine.next_offset

    @property
    def is_idle(self) -> bool:
        """Whether only a little time, and a few heartbeats, have passed since its checkpoint."""
        is_recent = now() - self._saved_at < _IDLE_PERIOD
        is_near = self.next_offset - self.saved_offset < _MOST_IDLE_RECORDS
        return is_recent and is_near and not self._has_news

    @property
    def monitor_count(self) -> int:
        return len(self._state.machine.monitors)

    # Records

    def consume(self, batch: Batch) -> None:
        """Raises `Superseded` when the store is ahead, and the worker must start again."""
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
        if run.deleted:
            self._archive.store.create(paths.unread(self.partition), b"")
            if self._is_behind(sys.maxsize):
                raise Diverged
        decoded = decode(run, self.partition, self._partitions, self._archive.trust)
        self._forward(decoded.strays)

        step = decoded.step
        is_new_second = step.time // SECOND != self.read_until // SECOND
        placements, closed = self._state.machine.apply(step)
        if placements:
            self.unsaved_bytes += self._rows.add(placements, decoded)
        self._seal(closed, step)
        self._mark_untallied(step, closed)
        if is_new_second:
            self._mark_blocked(step.time)
        if step.deleted:
            # An earlier run may have tallied rows as open that are gone now.
            self._has_lost_records = True
            self._tallied.clear()
            self.untallied.update([_UNCLAIMED, *self._stored_monitors()])
            self._announce_policies()
        self._has_news |= bool(self.untallied or decoded.strays)

    def _forward(self, strays: dict[str, list[bytes]]) -> None:
        for monitor, records in strays.items():
            home = home_partition(monitor, self._partitions)
            self._writer.send(self._topics.envelopes, monitor, records, home)
            self.forwarded.add(monitor)

    def _seal(self, closed: list[ClosedWindow], step: Step) -> None:
        chains = self._state.chains
        monitors = {window.monitor for window in closed}
        for monitor in sorted(monitors - chains.keys()):
            chains[monitor] = Chain()
        for wave in waves(closed):
            rows = self._rows.release([(window.monitor, window.start) for window in wave])
            self._sealer.seal(wave, rows, chains, step)
        for monitor in monitors:
            chains[monitor].forget(self._state.machine.monitors[monitor].timeline.amendable)

    def tick(self) -> None:
        """Writes a record that moves the partition's time on."""
        self._writer.send(self._topics.envelopes, None, [TICK], self.partition)

    def checkpoint(self) -> None:
        offset = self._state.machine.next_offset
        if offset <= self.saved_offset:
            return
        # Every monitor is looked at, so that no figure from a run before a crash remains.
        self.untallied.update(self._state.machine.monitors)
        if self._has_lost_records or self.read_until - self._all_tallied_at >= _IDLE_PERIOD:
            self._tallied.clear()  # so that a restored database has them all again, too
            self._all_tallied_at = self.read_until
        self.tally()
        self._writer.flush()
        self._rows.spill(self._checkpoints.spills, self.saved_offset, offset)
        self._checkpoints.save(self._state)
        self.saved_offset = offset
        self.unsaved_bytes = 0
        self._saved_at = self.read_until
        self._has_news = False

    # After retention has deleted unread records

    def _stored_monitors(self) -> list[str]:
        return [
            name
            for name in self._archive.monitors()
            if home_partition(name, self._partitions) == self.partition
        ]

    def _is_behind(self, offset: int) -> bool:
        """Whether the store has a window, sealed before this offset, that this state lacks."""
        for name in self._stored_monitors():
            chain = self._state.chains.get(name) or Chain()
            if self._sealer.is_behind(name, chain, offset):
                return True
        return False

    def _announce_policies(self) -> None:
        """A deleted record may have put a policy into effect. Announcing one twice is harmless."""
        for name in self._stored_monitors():
            with suppress(BadEvidence, BadInput):
                policy = self._archive.newest_policy(name).data.decode()
                activation = ACTIVATION.encode({"monitor": name, "policy": policy})
                self._writer.send(self._topics.envelopes, name, [activation], self.partition)

    def _adopt_the_store(self) -> None:
        """Saves the last checkpoint again, with the windows that were sealed after it."""
        self._load()
        state = self._state
        for name in self._stored_monitors():
            chain = state.chains.setdefault(name, Chain())
            for stored in self._sealer.adopt(name, chain):
                for start in state.machine.adopt(stored):
                    self._rows.drop((name, start))
                self.untallied.add(name)
        state.adoptions += 1
        self.tally()
        self._writer.flush()
        self._checkpoints.save(state)

    # Tallies

    def _mark_untallied(self, step: Step, closed: list[ClosedWindow]) -> None:
        names = {beat.monitor for beat in step.heartbeats if beat.numbered > beat.since}
        for events in (step.activations, step.arrivals, step.rejections, closed):
            names.update(event.monitor or _UNCLAIMED for event in events)
        monitors = self._state.machine.monitors
        self.untallied.update(name if name in monitors else _UNCLAIMED for name in names)

    def _mark_blocked(self, time: int) -> None:
        """A silent producer sends no record that would get its monitor tallied."""
        machine = self._state.machine
        blocked = {
            name
            for name, monitor in machine.monitors.items()
            if monitor.silent_blockers(time, machine.clock)
        }
        self.untallied |= blocked | self._blocked
        self._blocked = blocked

    def tally(self) -> None:
        """Publishes the signed counts of each monitor whose counts have changed."""
        current = {name: self._account(name) for name in sorted(self.untallied)}
        names = [name for name, account in current.items() if account != self._tallied.get(name)]
        offset = self._state.machine.next_offset
        for first in range(0, len(names), _ACCOUNTS_PER_TALLY):
            some_names = names[first : first + _ACCOUNTS_PER_TALLY]
            accounts = {name: current[name] for name in some_names}
            tally = Tally(partition=self.partition, offset=offset, accounts=accounts)
            signed = sign(tally, self._signer)
            self._writer.send(self._topics.results, str(self.partition), [signed.data])
        self._tallied |= current
        self.untallied.clear()

    def _account(self, name: str) -> Account:
        machine = self._state.machine
        if name == _UNCLAIMED:
            monitor = MonitorState(name, counters=machine.unclaimed)
            lost = machine.offsets_lost
        else:
            monitor = machine.monitors.get(name) or MonitorState(name)
            lost = monitor.producers.lost()
        counters = monitor.counters
        chain = self._state.chains.get(name) or Chain()
        sealed = chain.outcomes.counts()
        policy = monitor.timeline.current
        lags = Counter(monitor.lagging(self.read_until, machine.clock))
        return Account(
            counts=Counts(
                received=counters.received,
                stored=sealed.stored,
                duplicate=sealed.duplicate,
                rejected=counters.rejected | sealed.rejected,
                too_late=counters.too_late,
                lost=lost,
            ),
            open=counters.accepted - sealed.received,
            policy=policy.digest if policy else None,
            last_rejected_offsets=counters.last_rejected_offsets,
            timed_out=monitor.producers.timed_out(),
            lagging={who: lag // SECOND for who, lag in lags.most_common(_NAMED_LAGGING)},
        )
