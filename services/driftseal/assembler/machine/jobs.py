"""The run clock: a batch job's rows belong to the run that brought them, whatever their times.

Each row and heartbeat is dated by its arrival. Numbers, gaps and timeouts then work as they do
for live traffic.
"""

import numpy as np

from driftseal.assembler.machine.events import UNNUMBERED, Arrivals, Integers, ProducerHeartbeat
from driftseal.assembler.machine.producer import ProducerProgress
from driftseal.assembler.machine.producers import Producers
from driftseal.assembler.machine.timeline import Timeline
from driftseal.contracts.time import NEVER, YEAR_1900


def arrival_times(
    arrivals: Arrivals, timeline: Timeline, producers: Producers, time: int
) -> Integers:
    """A number that is not new goes back to the run that holds it, or lacks it."""
    times = np.full(len(arrivals.times), time)
    for producer_id, positions in arrivals.producers:
        if producer_id == UNNUMBERED:
            continue
        known = positions[arrivals.sequences[positions] < producers.expected(producer_id)]
        times[known] = YEAR_1900  # too late, unless their run is found
        producer = producers.progress.get(producer_id)
        runs = producer.runs if producer else {}
        for start, first in sorted(runs.items()):
            since_first = known[arrivals.sequences[known] >= first]
            times[since_first] = start if timeline.find(start) else YEAR_1900
    return times


def note_run(producer: ProducerProgress, numbered: int, timeline: Timeline, time: int) -> None:
    """Call it before the producer's count rises to `numbered`: the new numbers are this run's."""
    if numbered > producer.expected:
        runs = {start: first for start, first in producer.runs.items() if timeline.find(start)}
        runs.setdefault(timeline.run_start(time), producer.expected)
        producer.runs = runs


def as_arrived(
    beat: ProducerHeartbeat, timeline: Timeline, producers: Producers, time: int
) -> ProducerHeartbeat:
    """The heartbeat, with the run's span so far in place of its own times.

    One that reveals lost rows begins a run, even if no row came. So does a job that closes with
    no rows at all: it has run, and its empty window says so.
    """
    start = timeline.run_start(time)
    is_empty_run = beat.closing and not beat.numbered and not producers.has_left(beat.producer_id)
    if is_empty_run or beat.numbered > producers.expected(beat.producer_id):
        timeline.window(start)
    return beat._replace(time=time, since=0, earliest=start, latest=time, ordered=True)


def has_ended(producers: Producers, clock: int, grace: int) -> bool:
    """Whether every producer has closed or timed out, and none has come since for the grace."""
    heard_at = max((each.heard_at for each in producers.progress.values()), default=NEVER)
    return not producers.any_live and clock - heard_at >= grace
