"""A run of records, as one step of the state machine and the Arrow batches behind it."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import compress, repeat
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from driftseal.assembler.excess import SMALLEST_EXCESS_BYTES, excesses
from driftseal.assembler.machine import Activation, Arrivals, Heartbeat, Step, Terms
from driftseal.assembler.machine.events import UNNUMBERED, Refusal
from driftseal.assembler.runs import Run
from driftseal.broker import home_partition
from driftseal.contracts import limits
from driftseal.contracts.avro import ACTIVATION, ENVELOPE, HEADER_BYTES, HEARTBEAT, TICK, RecordType
from driftseal.contracts.documents import PublishedPolicy
from driftseal.contracts.errors import BadEvidence, BadPolicy
from driftseal.contracts.names import is_monitor_name
from driftseal.contracts.time import FOREVER, NEVER
from driftseal.evidence import Trust, verify
from driftseal.rows.cut import groups
from driftseal.rows.layout import Layout
from driftseal.rows.packing import Positions
from driftseal.rows.values import is_unfit


@dataclass
class Decoded:
    step: Step
    envelopes: pa.RecordBatch | None = None
    members: dict[str, Positions] = field(default_factory=dict)  # where each monitor's arrivals are among them
    strays: dict[str, list[bytes]] = field(default_factory=dict)  # records whose monitor lives elsewhere


def decode(run: Run, partition: int, partitions: int, trust: Trust) -> Decoded:
    return _Decoder(run, partition, partitions, trust).decoded


class _Decoder:
    def __init__(self, run: Run, partition: int, partitions: int, trust: Trust) -> None:
        self._run, self._partition, self._partitions, self._trust = run, partition, partitions, trust
        self._offsets = np.concatenate(run.offsets)
        self._step = Step(run.time, int(self._offsets[-1]) + 1, run.deleted)
        self._strays: defaultdict[str, list[int]] = defaultdict(list)
        self.decoded = Decoded(self._step)

        sizes = np.concatenate(run.sizes)
        self._largest, oversized = sizes.max(), sizes > limits.ENVELOPE_BYTES
        envelopes = np.fromiter(map(bytes.startswith, run.values, repeat(ENVELOPE.header)), np.bool_) & ~oversized
        controls: dict[bytes, list[int]] = {HEARTBEAT.header: [], ACTIVATION.header: []}
        for at in np.flatnonzero(~envelopes).tolist():
            value = run.values[at]
            if oversized[at]:
                self._refuse(at, "oversized")
            elif value[:HEADER_BYTES] in controls:
                controls[value[:HEADER_BYTES]].append(at)
            elif value != TICK:
                self._refuse(at, "undecodable")

        if envelopes.any():
            values = list(compress(run.values, envelopes.tolist()))
            self._envelopes(*self._parse(ENVELOPE, values, np.flatnonzero(envelopes)))
        for kind, take in ((HEARTBEAT, self._heartbeat), (ACTIVATION, self._activation)):
            if places := controls[kind.header]:
                batch, positions = self._parse(kind, [run.values[at] for at in places], np.array(places))
                for at, *fields in zip(positions.tolist(), *batch.to_pydict().values(), strict=True):
                    if self._lives_here(fields[0], [at]):
                        take(at, fields)
        self.decoded.strays = {name: [run.values[at] for at in sorted(ats)] for name, ats in self._strays.items()}

    def _parse(self, kind: RecordType, values: list[bytes], positions: Positions) -> tuple[pa.RecordBatch, Positions]:
        batch, undecodable = kind.decode_batch(values)
        for at in positions[undecodable].tolist():
            self._refuse(at, "undecodable")
        return batch, np.delete(positions, undecodable)

    def _refuse(self, at: int, reason: str, monitor: str | None = None) -> None:
        key = (self._run.keys[at] or b"")[: limits.TEXT_BYTES].decode(errors="replace")
        self._step.refusals.append(Refusal(monitor or key, reason, int(self._offsets[at])))

    def _lives_here(self, monitor: str, positions: list[int] | Positions) -> bool:
        if not is_monitor_name(monitor):
            for at in positions:
                self._refuse(int(at), "bad_monitor")
        elif home_partition(monitor, self._partitions) != self._partition:
            self._strays[monitor].extend(map(int, positions))
        else:
            return True
        return False

    def _envelopes(self, batch: pa.RecordBatch, positions: Positions) -> None:
        monitors = batch["monitor"].dictionary_encode()
        self.decoded.envelopes = batch
        sequences = batch["sequence"].fill_null(0).to_numpy()
        bad_ids = _is_bad_id(batch["id"])
        producer_ids = pc.if_else(batch["sequence"].is_valid(), batch["producer_id"], None).fill_null(UNNUMBERED)
        bad_numbering = (sequences < 0) | (sequences >= limits.SEQUENCE)
        if (unfit := is_unfit(producer_ids)) is not None:
            bad_numbering |= unfit.to_numpy(zero_copy_only=False)
        producers = pc.if_else(bad_numbering, UNNUMBERED, producer_ids).dictionary_encode()
        bad_ids |= bad_numbering

        names, producer_names = monitors.dictionary.to_pylist(), producers.dictionary.to_pylist()
        offsets, times, codes = self._offsets[positions], batch["event_time"].to_numpy(), producers.indices.to_numpy()
        over = excesses(batch) if self._largest > SMALLEST_EXCESS_BYTES else {}
        faults = {"bad_id": bad_ids} | over if bad_ids.any() else over
        for code, own in groups(monitors.indices.to_numpy()):
            if self._lives_here(name := names[code], positions[own]):
                senders = [(producer_names[producer], sent) for producer, sent in groups(codes[own])]
                its_faults = {reason: which[own] for reason, which in faults.items()}
                self._step.arrivals.append(
                    Arrivals(name, offsets[own], times[own], sequences[own], senders, its_faults)
                )
                self.decoded.members[name] = own

    def _heartbeat(self, at: int, fields: list[Any]) -> None:
        beat = Heartbeat(*fields)
        named = 0 < len(beat.producer_id.encode()) <= limits.TEXT_BYTES and "\0" not in beat.producer_id
        timed = all(NEVER < (time or 0) < FOREVER for time in (beat.time, beat.earliest, beat.latest))
        if named and timed and 0 <= beat.since <= beat.numbered <= limits.SEQUENCE:
            self._step.heartbeats.append(beat)
        else:
            self._refuse(at, "bad_heartbeat", beat.monitor)

    def _activation(self, at: int, fields: list[Any]) -> None:
        monitor, envelope = fields
        try:
            signed = verify(envelope.encode(), self._trust, PublishedPolicy)
            policy = signed.document.policy
            signed_for, rules = policy.require_publishable()
        except (BadEvidence, BadPolicy):
            signed_for = None
        if signed_for == monitor:
            terms = Terms(signed.digest, policy.version, rules, Layout.of(policy))
            self._step.activations.append(Activation(monitor, terms, int(self._offsets[at])))
        else:
            self._refuse(at, "bad_policy", monitor)


def _is_bad_id(ids: pa.Array) -> NDArray[np.bool_]:
    empty, unfit = pc.equal(ids, ""), is_unfit(ids)
    bad: NDArray[np.bool_] = (empty if unfit is None else pc.or_(empty, unfit)).to_numpy(zero_copy_only=False)
    return bad
