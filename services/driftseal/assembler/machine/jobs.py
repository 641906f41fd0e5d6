"""The run clock: a batch job's rows belong to the run that brought them, whatever their times.

Each row and heartbeat is dated by its arrival. Numbers, gaps and timeouts then work as they do
for live traffic.
"""

import numpy as np

from driftseal.assembler.machine.events import Arrivals, Integers, ProducerHeartbeat
from driftseal.assembler.machine.producers import Producers
from driftseal.assembler.machine.timeline import Timeline
from driftseal.contracts.time import NEVER


def arrival_times(arrivals: Arrivals, producers: Producers, time: int) -> Integers:
    """A retry that comes after its producer has closed goes back to that producer's run."""
    times = np.full(len(arrivals.times), time)
    for producer_id, positions in arrivals.producers:
        producer = producers.progress.get(producer_id)
        if producer and producer.state == "closed":
            is_retry = arrivals.sequences[positions] < producer.expected
            times[positions[is_retry]] = producer.until
    return times


def as_arrived(
    beat: ProducerHeartbeat, timeline: Timeline, producers: Producers, time: int
) -> ProducerHeartbeat:
    """The heartbeat, with the run's span so far in place of its own times.

    One that reveals lost rows begins a run, even if no row came.
    """
    producer = producers.progress.get(beat.producer_id)
    expected = producer.expected if producer else producers.departed.get(beat.producer_id, 0)
    start = timeline.run_start(time)
    if beat.numbered > expected:
        timeline.window(start)
    return beat._replace(time=time, since=0, earliest=start, latest=time, ordered=True)


def has_ended(producers: Producers, clock: int, grace: int) -> bool:
    """Whether every producer has closed or timed out, and none has come since for the grace."""
    heard_at = max((each.heard_at for each in producers.progress.values()), default=NEVER)
    return not producers.any_live and clock - heard_at >= grace
