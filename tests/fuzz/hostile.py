"""`python -m tests.fuzz.hostile [RECORDS]` decodes runs made to cost much, and prints JSON.

Each is as many bytes, or as many records, as the assembler decodes at once.
"""

import json
import sys
import time

from driftseal.contracts import limits
from driftseal.contracts.avro import ENVELOPE
from tests.fuzz.caps import cap_memory, cap_time, peak_megabytes
from tests.fuzz.records import varint
from tests.support.samples import MONITOR, START

RUN_RECORDS = 60_000
RUN_BYTES = 32 * 2**20
CPU_SECONDS_PER_RUN = 30
_ROOM = limits.ENVELOPE_BYTES - 200
_END = b"\0"  # of an array or map; also a null, and an empty string


def _text(text):
    return varint(len(text)) + text


def _envelope(
    numeric=_END, categorical=_END, output=_END, topk=_END, invalid=_END, named=_END, id=b"id"
):
    head = _text(id) + _text(MONITOR.encode()) + varint(START) + _END * 3
    return (
        ENVELOPE.header + head + numeric + categorical + output + topk + _END * 2 + invalid + named
    )


def _items(item, count=None):
    """One block that fills a record."""
    repeats = _ROOM // len(item)
    return varint(count or repeats) + item * repeats + _END


def _blocks(block):
    return block * (_ROOM // len(block)) + _END


def _positions(positions):
    return b"\2" + _END + positions + _END


def runs(records):
    """Each one's name, its records, and the positions of those that must be refused."""
    good = _envelope()
    full = {
        "empty strings": _envelope(invalid=_items(_END)),
        "null features": _envelope(numeric=_items(_END * 2)),
        "null categories": _envelope(categorical=_items(_END * 2)),
        "empty positions": _envelope(topk=_positions(_items(_END))),
        "empty embeddings": _envelope(named=b"\2" + _items(_END * 3)),
        "a block for each item": _envelope(invalid=_blocks(varint(1) + _END)),
        "blocks with false sizes": _envelope(invalid=_blocks(varint(-1) + varint(2**62) + _END)),
    }
    full_and_bad = {
        "a huge count": _envelope(invalid=_items(_END, 2**63 - 1)),
        "a huge negative count": _envelope(topk=_positions(varint(1 - 2**63) + _items(_END))),
        "huge counts within huge counts": _envelope(topk=_positions(_items(varint(2**62), 2**62))),
        "a byte after a full record": full["empty strings"] + _END,
        "bad text in a full record": _envelope(id=b"\xff", invalid=_items(_END)),
    }
    for name, record in (full | full_and_bad).items():
        count = RUN_BYTES * records // RUN_RECORDS // len(record) + 1
        yield name, [record] * count, range(count if name in full_and_bad else 0)
    small_and_bad = {
        "cut short": good[:-1],
        "a huge length": ENVELOPE.header + varint(2**62),
        "a byte too many": good + _END,
        "bad text": _envelope(id=b"\xff"),
    }
    for name, record in small_and_bad.items():
        for step in (1, 2, 100):
            values = [good if at % step else record for at in range(records)]
            yield f"{name}, 1 in {step}", values, range(0, records, step)


def main(records):
    ENVELOPE.decode_batch([_envelope(), ENVELOPE.header])  # so that every library has loaded
    cap_memory()
    seconds = {}
    for name, values, bad in runs(records):
        cap_time(CPU_SECONDS_PER_RUN)
        started = time.process_time()
        batch, undecodable = ENVELOPE.decode_batch(values)
        seconds[name] = round(time.process_time() - started, 2)
        assert (undecodable, len(batch)) == (list(bad), len(values) - len(bad)), name
        del batch
    cap_time(0)
    print(json.dumps({"cpu_seconds": seconds, "peak_megabytes": peak_megabytes()}))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else RUN_RECORDS)
