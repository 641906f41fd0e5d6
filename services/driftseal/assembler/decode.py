"""A run of records, as one step of the state machine and the rows behind it."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import compress, repeat
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftseal.assembler.arrivals import (
    Mask,
    RowPlaces,
    RowSource,
    are_unfit,
    batch_source,
    interleave,
    is_bad_id,
    is_bad_number,
    is_fit_name,
)
from driftseal.assembler.machine import Activation, ActivePolicy, Arrivals, ProducerHeartbeat, Step
from driftseal.assembler.machine.events import REFUSED, UNNUMBERED, Forwarding, Rejection
from driftseal.assembler.runs import Run
from driftseal.assembler.size_limits import SMALLEST_EXCESS_BYTES, excesses
from driftseal.contracts import avro, limits
from driftseal.contracts.errors import BadEvidence, BadPolicy
from driftseal.contracts.names import is_monitor_name
from driftseal.contracts.time import FOREVER, NEVER
from driftseal.infra.broker import home_partition
from driftseal.infra.evidence import Trust, verify
from driftseal.infra.evidence.documents import PublishedPolicy
from driftseal.rows.batches.reading import BadBatch, claimed_rows, read_batch
from driftseal.rows.cut import groups
from driftseal.rows.packing import Positions

_Fields = tuple[Any, ...]


@dataclass
class Decoded:
    step: Step
    envelopes: pa.RecordBatch | None = None
    """The single ones."""
    batch_bytes: int = 0
    """What the rows of its batch records take, once they are unpacked."""
    row_places: dict[str, RowPlaces] = field(default_factory=dict)
    """By monitor."""
    strays: dict[str, list[bytes]] = field(default_factory=dict)
    """By monitor, the records whose home is another partition."""


def decode(run: Run, partition: int, partitions: int, trust: Trust) -> Decoded:
    """`partitions` is the count that places monitors in their homes."""
    return _Decoder(run, partition, partitions, trust).decode()


class _Decoder:
    def __init__(self, run: Run, partition: int, partitions: int, trust: Trust) -> None:
        self._run = run
        self._partition = partition
        self._partitions = partitions
        self._trust = trust
        self._offsets = np.concatenate(run.offsets)
        self._sizes = np.concatenate(run.sizes)
        self._values = run.values
        others = [number for number in range(partitions) if number != partition]
        self._step = Step(run.time, int(self._offsets[-1]) + 1, run.deleted, others)
        self._decoded = Decoded(self._step)
        self._strays: defaultdict[str, list[int]] = defaultdict(list)
        self._sources: defaultdict[str, list[RowSource]] = defaultdict(list)

    def decode(self) -> Decoded:
        readers: dict[avro.RecordType, Callable[[int, _Fields], None]] = {
            avro.HEARTBEAT: self._read_heartbeat,
            avro.ACTIVATION: self._read_activation,
            avro.REFUSAL: self._read_refusal,
            avro.FORWARDING: self._read_forwarding,
        }
        by_header: dict[bytes, list[int]] = {
            kind.header: [] for kind in (*readers, avro.ENVELOPE_BATCH)
        }
        is_envelope = self._sort_records(by_header)
        if is_envelope.any():
            values = list(compress(self._values, is_envelope.tolist()))
            batch, positions = self._parse(avro.ENVELOPE, values, np.flatnonzero(is_envelope))
            self._read_envelopes(batch, positions)
        for at in by_header[avro.ENVELOPE_BATCH.header]:
            self._read_batch_record(at)
        for monitor, sources in self._sources.items():
            arrivals, self._decoded.row_places[monitor] = interleave(sources)
            self._step.arrivals.append(arrivals)
        for kind, read in readers.items():
            places = by_header[kind.header]
            if places:
                values = [self._values[at] for at in places]
                batch, positions = self._parse(kind, values, np.array(places))
                records = zip(*batch.to_pydict().values(), strict=True)
                for at, fields in zip(positions.tolist(), records, strict=True):
                    read(at, fields)
        for monitor, places in self._strays.items():
            self._decoded.strays[monitor] = [self._values[at] for at in sorted(places)]
        return self._decoded

    def _sort_records(self, by_header: dict[bytes, list[int]]) -> Mask:
        """Returns which records are single envelopes, and lists the others in `by_header`."""
        oversized = self._sizes > limits.ENVELOPE_BYTES
        starts_right = map(bytes.startswith, self._values, repeat(avro.ENVELOPE.header))
        is_envelope: Mask = np.fromiter(starts_right, np.bool_) & ~oversized
        others = []
        for at in np.flatnonzero(~is_envelope).tolist():
            header = self._values[at][: avro.HEADER_BYTES]
            if oversized[at] and header == avro.ENVELOPE_BATCH.header:
                self._reject(at, "oversized_batch", rows=claimed_rows(self._values[at]))
            elif oversized[at]:
                self._reject(at, "oversized")
            elif header in by_header:
                by_header[header].append(at)
            elif self._values[at] != avro.TICK:
                others.append(at)
        if others:
            self._values = list(self._values)
        for at in others:
            resolved = avro.resolve_envelope(self._values[at], self._run.keys[at])
            if resolved:
                self._values[at] = resolved
                is_envelope[at] = True
            else:
                self._reject(at, "undecodable")
        return is_envelope

    def _parse(
        self, kind: avro.RecordType, values: list[bytes], positions: Positions
    ) -> tuple[pa.RecordBatch, Positions]:
        batch, undecodable = kind.decode_batch(values)
        for at in positions[undecodable].tolist():
            self._reject(at, "undecodable")
        return batch, np.delete(positions, undecodable)

    def _reject(self, at: int, reason: str, monitor: str | None = None, rows: int = 1) -> None:
        """Without a monitor, the record's key names it."""
        if not monitor:
            key = self._run.keys[at] or b""
            monitor = key[: limits.TEXT_BYTES].decode(errors="replace")
        rejection = Rejection(monitor, reason, int(self._offsets[at]), rows)
        self._step.rejections.append(rejection)

    def _lives_here(self, monitor: str, positions: list[int] | Positions, rows: int = 1) -> bool:
        """If not, its records, each of this many rows, are rejected or kept to be forwarded."""
        if not is_monitor_name(monitor):
            for at in positions:
                self._reject(int(at), "bad_monitor", rows=rows)
            return False
        if home_partition(monitor, self._partitions) != self._partition:
            self._strays[monitor].extend(map(int, positions))
            return False
        return True

    def _read_envelopes(self, batch: pa.RecordBatch, positions: Positions) -> None:
        self._decoded.envelopes = batch
        sequences = batch["sequence"].fill_null(0).to_numpy()
        producer_ids = pc.if_else(batch["sequence"].is_valid(), batch["producer_id"], None)
        producer_ids = producer_ids.fill_null(UNNUMBERED)
        bad_numbering = is_bad_number(sequences) | are_unfit(producer_ids)
        producers = pc.if_else(bad_numbering, UNNUMBERED, producer_ids).dictionary_encode()
        producer_names = producers.dictionary.to_pylist()
        producer_codes = producers.indices.to_numpy()
        faults = self._faults(batch, bad_numbering)

        offsets = self._offsets[positions]
        times = batch["event_time"].to_numpy()
        monitors = batch["monitor"].dictionary_encode()
        names = monitors.dictionary.to_pylist()
        for code, own in groups(monitors.indices.to_numpy()):
            if not self._lives_here(names[code], positions[own]):
                continue
            arrivals = Arrivals(
                monitor=names[code],
                offsets=offsets[own],
                times=times[own],
                sequences=sequences[own],
                producers=[(producer_names[at], sent) for at, sent in groups(producer_codes[own])],
                faults={reason: which[own] for reason, which in faults.items()},
            )
            self._sources[arrivals.monitor].append(RowSource(arrivals, None, own))

    def _faults(self, batch: pa.RecordBatch, bad_numbering: Mask) -> dict[str, Mask]:
        """By reason, the envelopes to reject. One with several faults counts under the first."""
        faults = {}
        bad_ids = is_bad_id(batch["id"]) | bad_numbering
        if bad_ids.any():
            faults["bad_id"] = bad_ids
        if self._sizes.max() > SMALLEST_EXCESS_BYTES:
            faults |= excesses(batch)
        return faults

    def _read_batch_record(self, at: int) -> None:
        try:
            batch = read_batch(self._values[at])
        except BadBatch as bad:
            rows = claimed_rows(self._values[at])
            if bad.monitor is None or self._lives_here(bad.monitor, [at], rows):
                self._reject(at, bad.reason, bad.monitor, rows)
            return
        if self._lives_here(batch.monitor, [at], len(batch)):
            self._sources[batch.monitor].append(batch_source(batch, int(self._offsets[at])))
            self._decoded.batch_bytes += batch.held_bytes

    def _read_heartbeat(self, at: int, fields: _Fields) -> None:
        beat = ProducerHeartbeat(*fields)
        if not self._lives_here(beat.monitor, [at]):
            return
        is_named = beat.producer_id != UNNUMBERED and is_fit_name(beat.producer_id)
        times = (beat.time, beat.earliest or 0, beat.latest or 0)
        is_timed = all(NEVER < time < FOREVER for time in times)
        is_counted = 0 <= beat.since <= beat.numbered <= limits.SEQUENCE
        if is_named and is_timed and is_counted:
            self._step.heartbeats.append(beat)
        else:
            self._reject(at, "bad_heartbeat", beat.monitor)

    def _read_activation(self, at: int, fields: _Fields) -> None:
        monitor, envelope = fields
        if not self._lives_here(monitor, [at]):
            return
        try:
            signed = verify(envelope.encode(), self._trust, PublishedPolicy)
            policy = signed.document.policy
            signed_for, _ = policy.require_publishable()
        except (BadEvidence, BadPolicy):
            signed_for = None
        if signed_for != monitor:
            self._reject(at, "bad_policy", monitor)
            return
        active = ActivePolicy.of(signed.digest, policy)
        self._step.activations.append(Activation(monitor, active, int(self._offsets[at])))

    def _read_refusal(self, at: int, fields: _Fields) -> None:
        monitor, rows = fields
        if not 0 < rows <= limits.REFUSED_ROWS:
            self._reject(at, "undecodable")
        elif self._lives_here(monitor, [at]):
            self._reject(at, REFUSED, monitor, rows)

    def _read_forwarding(self, at: int, fields: _Fields) -> None:
        partitions, times, monitors = fields
        read_until = dict(zip(partitions, times, strict=False))
        read_until.pop(self._partition, None)
        self._step.forwardings.append(Forwarding(read_until, monitors))
