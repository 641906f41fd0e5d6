"""A batch record's rows as arrivals, and a monitor's arrivals of both kinds in the log's order."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from driftseal.assembler.machine import Arrivals
from driftseal.assembler.machine.events import UNNUMBERED
from driftseal.assembler.size_limits import batch_excesses
from driftseal.contracts import limits
from driftseal.rows import layout
from driftseal.rows.batches.reading import EnvelopeBatch
from driftseal.rows.batches.unpacking import PROBABILITY_BYTES
from driftseal.rows.cut import groups
from driftseal.rows.packing import Positions
from driftseal.rows.values import cell_lengths, is_unfit

Mask = NDArray[np.bool_]


class RowSource(NamedTuple):
    """Some of a monitor's arrivals, and where their rows are."""

    arrivals: Arrivals
    batch: EnvelopeBatch | None  # None for the run's single envelopes
    members: Positions  # in that batch, or among those envelopes


class RowPlaces(NamedTuple):
    """Where the row of each of a monitor's arrivals is."""

    members: Positions
    batches: Sequence[EnvelopeBatch | None] = (None,)
    batch_of: Positions | None = None  # a place in `batches`, if there are several


def batch_source(batch: EnvelopeBatch, offset: int) -> RowSource:
    count = len(batch)
    members = np.arange(count)
    producer_id = UNNUMBERED
    sequences = np.zeros(count, np.int64)
    if batch.sequences is not None:
        producer_id = batch.producer_id or UNNUMBERED
        sequences = batch.sequences
    bad_numbering = is_bad_number(sequences)
    if not is_fit_name(producer_id):
        bad_numbering[:] = True
    producers = [(producer_id, members)]
    if bad_numbering.any():
        names = [producer_id, UNNUMBERED]
        producers = [(names[is_bad], own) for is_bad, own in groups(bad_numbering.astype(np.intp))]
    faults = {"undecodable": _has_cut_probability(batch)}
    faults["bad_id"] = is_bad_id(batch.ids) | bad_numbering
    faults |= batch_excesses(batch)
    arrivals = Arrivals(
        monitor=batch.monitor,
        offsets=np.full(count, offset),
        times=batch.times,
        sequences=sequences,
        producers=producers,
        faults={reason: which for reason, which in faults.items() if which.any()},
    )
    return RowSource(arrivals, batch, members)


def _has_cut_probability(batch: EnvelopeBatch) -> Mask:
    if layout.PROBABILITIES not in batch.columns.arrays:
        return np.zeros(len(batch), np.bool_)
    cells = batch.array_column(batch.columns.arrays.index(layout.PROBABILITIES))
    return cell_lengths(cells) % PROBABILITY_BYTES > 0


def interleave(sources: list[RowSource]) -> tuple[Arrivals, RowPlaces]:
    """As one. Batches must come in the log's order, after any single envelopes."""
    first = sources[0]
    batches = [source.batch for source in sources]
    if len(sources) == 1:
        return first.arrivals, RowPlaces(first.members, batches)
    parts = [source.arrivals for source in sources]
    offsets = np.concatenate([part.offsets for part in parts])
    order = offsets.argsort(kind="stable") if first.batch is None else slice(None)
    producer_codes: dict[str, int] = {}
    producer_of = np.empty(len(offsets), np.int32)
    faults: defaultdict[str, Mask] = defaultdict(lambda: np.zeros(len(offsets), np.bool_))
    start = 0
    for part in parts:
        span = slice(start, start + len(part.offsets))
        start = span.stop
        for producer_id, positions in part.producers:
            code = producer_codes.setdefault(producer_id, len(producer_codes))
            producer_of[span][positions] = code
        has_fault = np.zeros(len(part.offsets), np.bool_)
        for reason, which in part.faults.items():  # a row counts under its first fault alone
            faults[reason][span] = which & ~has_fault
            has_fault |= which
    producer_ids = list(producer_codes)
    arrivals = Arrivals(
        monitor=first.arrivals.monitor,
        offsets=offsets[order],
        times=np.concatenate([part.times for part in parts])[order],
        sequences=np.concatenate([part.sequences for part in parts])[order],
        producers=[(producer_ids[code], own) for code, own in groups(producer_of[order])],
        faults={reason: which[order] for reason, which in faults.items()},
    )
    members = np.concatenate([source.members for source in sources])
    batch_of = np.arange(len(parts)).repeat([len(part.offsets) for part in parts])
    return arrivals, RowPlaces(members[order], batches, batch_of[order])


def is_bad_number(sequences: NDArray[np.int64]) -> Mask:
    return (sequences < 0) | (sequences >= limits.SEQUENCE)


def is_bad_id(ids: pa.Array) -> Mask:
    is_empty: Mask = cell_lengths(ids) == 0
    return is_empty | are_unfit(ids)


def is_fit_name(name: str) -> bool:
    return len(name.encode()) <= limits.TEXT_BYTES and "\0" not in name


def are_unfit(texts: pa.Array) -> Mask:
    unfit = is_unfit(texts)
    if unfit is None:
        return np.zeros(len(texts), np.bool_)
    return np.asarray(unfit.to_numpy(zero_copy_only=False))
