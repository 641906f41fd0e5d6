"""The promise behind PROVEN (docs/guarantees.md), held against each row that a history lost."""

from driftseal.contracts.avro import TICK
from driftseal.contracts.time import SECOND

SHORTEST_TIMEOUT = 3 * SECOND
LONGEST_WINDOW = 10 * SECOND
FUTURE = 20 * SECOND


def check_proofs(history, outcome):
    """Returns how many lost rows it judged."""
    read = [
        (at, record) for at, record in enumerate(history.records) if at not in outcome.stage.deleted
    ]
    arrived = {record.row for _, record in read}  # and so stored, too late or rejected
    # Where retention took the policy as well, the rows before it had no windows to be missed in.
    first_policy = next((at for at, record in read if record.policy), 0)
    arrived |= {record.row for record in history.records[:first_policy]}
    lost = [
        (row, span)
        for row in history.rows
        for span, manifest in outcome.newest.items()
        if row.producer
        and row not in arrived
        and span[0] <= row.time < span[1]
        and row.id not in manifest["ids"]
    ]
    for row, span in lost:
        if outcome.newest[span]["attestation"]["completeness"] == "PROVEN":
            require_excuse(
                history,
                outcome,
                row,
                span,
                [(at, r) for at, r in read if r.producer == row.producer],
            )
    return len(lost)


def is_excused(history, outcome, row, span):
    """Whether the row came, or the assembler could not know in time that it was missing."""
    own = [
        (at, record) for at, record in enumerate(history.records) if record.producer == row.producer
    ]
    try:
        if all(record.row != row for _, record in own):
            require_excuse(history, outcome, row, span, own)
    except AssertionError:
        return False
    return True


def require_excuse(history, outcome, row, span, own):
    sealed_at = outcome.first[span]["offsets"]["closed_at"]
    rules = outcome.stage.rules[outcome.newest[span]["policy"]]
    stated = [at for at, record in own if record.beat and record.beat["count"] > row.number]
    shown = [at for at, record in own if record.numbered > row.number]
    # Only a heartbeat can place a row that was out of order by more than the grace.
    placed = shown if row.timely else stated

    if placed and row.time <= history.records[placed[0]].time + FUTURE:
        assert placed[0] > sealed_at, f"{row} was known to be missing when its window was sealed"
        if not outcome.stage.deleted:
            late_limit = int(rules["late_limit"][:-1]) * SECOND
            assert horizon(history, outcome, placed[0]) - span[1] > late_limit, (
                f"{row} showed in time to amend"
            )
            later = [
                m for m in outcome.chain if m["offsets"]["closed_at"] >= max(stated[:1] + shown[:1])
            ]
            if any(manifest["window"]["revision"] == 0 for manifest in later):
                told = (
                    m["counts"]["lost"]
                    for m in outcome.chain
                    if m["offsets"]["closed_at"] >= shown[0]
                )
                assert any(told), f"{row} showed too late to amend, and no later window tells of it"

    heard = [record.time for at, record in own if at <= sealed_at]
    awaited = (
        heard
        and not row.source.is_forwarded
        and row.made_at - max(heard) <= SHORTEST_TIMEOUT
        and rules["clock"] == "wall"
    )
    assert not (awaited and row.timely and row.log_length <= sealed_at), (
        f"{row} was lost by a producer that was seen"
    )


def horizon(history, outcome, offset):
    """No earlier than the time up to which windows can have closed, once this record was read."""
    read_at = outcome.stage.values.index(TICK, offset)
    ends = [
        manifest["span"][1]
        for manifest in outcome.chain
        if manifest["offsets"]["closed_at"] <= read_at
    ]
    latest = max(record.time for record in history.records[: read_at + 1]) - history.grace * SECOND
    return min(max(ends) + LONGEST_WINDOW, max(latest, *ends))
