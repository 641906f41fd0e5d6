"""Writes one monitor's records to the envelopes topic, whatever size of record that allows."""

from collections.abc import Sequence

from driftseal.contracts import limits
from driftseal.infra.broker import Log
from driftseal.infra.broker.log import Oversized, Undelivered
from driftseal.rows.records import cut_record, is_batch
from driftseal_client.forks import no_fork

_SHRINKING = 4


class EnvelopeWriter:
    """After a failure, use another: some failures end a client for good."""

    def __init__(self, log: Log, patience: float) -> None:
        self._topic = log.topics.envelopes
        self._writer = log.writer(patience)
        self._most_bytes = limits.ENVELOPE_BYTES

    def write(self, monitor: str, records: Sequence[bytes]) -> None:
        """Returns once the log has them. `Undelivered` may name the parts of a batch."""
        with no_fork:
            fitting = [part for record in records for part in cut_record(record, self._most_bytes)]
        # What follows a batch waits for it, or a heartbeat would count rows that are yet to be cut.
        end = max((at + 1 for at, record in enumerate(fitting) if is_batch(record)), default=0)
        following = fitting[end:]
        try:
            self._flush(monitor, fitting[:end])
        except Oversized as error:  # a writer has no right to read the topic's limit
            sizes = map(len, filter(is_batch, error.values))
            self._most_bytes = min(sizes, default=self._most_bytes) // _SHRINKING + 1
            self.write(monitor, error.values + following)
        except Undelivered as error:
            raise Undelivered(error.cause, error.values + following) from None
        else:
            self._flush(monitor, following)

    def _flush(self, monitor: str, records: list[bytes]) -> None:
        if records:
            self._writer.send(self._topic, monitor, records)
            self._writer.flush()
