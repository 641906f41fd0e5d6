"""How complete a window is, from its producers' numbers and from what retention deleted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from driftseal.assembler.machine.events import PossibleLoss
from driftseal.assembler.machine.producer import MOST_LOST, ProducerProgress
from driftseal.assembler.machine.timeline import WindowState
from driftseal.contracts.windows import Attestation, Completeness, Shortfall

_NAMED_SHORTFALLS = 100


@dataclass(slots=True)
class Deletion:
    """Offsets that retention took unread, and the span of event time that they can have touched."""

    offsets: int
    start: int
    end: int


def possible_loss(
    window: WindowState,
    grace: int,
    unproven: Mapping[str, ProducerProgress],
    deletions: Sequence[Deletion],
) -> tuple[PossibleLoss, list[Shortfall]]:
    """What the window may lack, and the producers that cannot vouch for it."""
    shortfalls = []
    surely_lost = 0
    for producer_id, producer in unproven.items():
        shortfall = producer.shortfall(producer_id, window.start, window.end, grace)
        if shortfall:
            shortfalls.append(shortfall)
            surely_lost += producer.gaps.at_least(window.start, window.end, producer.settled or 0)
    lost = sum(shortfall.lost for shortfall in shortfalls)
    timed_out = sum(shortfall.timed_out for shortfall in shortfalls)
    deleted = sum(
        deletion.offsets
        for deletion in deletions
        if deletion.start < window.end and deletion.end >= window.start
    )
    least = window.least_loss
    loss = PossibleLoss(
        lost=min(MOST_LOST, least.lost + lost),
        timed_out=max(least.timed_out, timed_out),
        offsets_lost=max(least.offsets_lost, deleted),
        lost_at_least=min(MOST_LOST, surely_lost),
    )
    return loss, shortfalls


def attest(window: WindowState, producers: int, shortfalls: list[Shortfall]) -> Attestation:
    """The manifest's statement, once `window.sealed_loss` is set."""
    loss = window.sealed_loss
    producers = max(producers, loss.timed_out)
    completeness: Completeness = "PROVEN"
    if any(loss):
        completeness = "INCOMPLETE"
    elif window.unnumbered_rows or not producers:
        completeness = "UNATTESTED"
    worst_first = sorted(shortfalls, key=lambda each: (-each.lost, each.producer_id))
    return Attestation(
        completeness=completeness,
        producers=producers,
        timed_out=loss.timed_out,
        unnumbered_rows=window.unnumbered_rows,
        offsets_lost=loss.offsets_lost,
        lost_at_least=loss.lost_at_least,
        shortfalls=worst_first[:_NAMED_SHORTFALLS],
    )
