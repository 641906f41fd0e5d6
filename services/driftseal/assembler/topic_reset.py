"""Notices an envelopes topic that was deleted and made anew.

Its offsets start again, so the checkpoints would skip its records.
"""

import logging
import time
from contextlib import suppress

from driftseal.contracts.avro import TOPIC_RESET
from driftseal.contracts.errors import Unavailable
from driftseal.infra.broker import Log
from driftseal.infra.evidence import paths
from driftseal.infra.evidence.store import Store

log = logging.getLogger(__name__)

_LOOK_SECONDS = 30
_IDLE_SECONDS = 0.1


class TopicResetWatch:
    """Compares the topic's id with those in the store. A new one opens an `evidence` case."""

    def __init__(self, log: Log, store: Store) -> None:
        self._log = log
        self._store = store
        self._look_at = 0.0

    def turn(self) -> None:
        if time.monotonic() < self._look_at:
            time.sleep(_IDLE_SECONDS)
            return
        with suppress(Unavailable):  # the assembler reports an outage
            self._look()
        self._look_at = time.monotonic() + _LOOK_SECONDS

    def _look(self) -> None:
        topics = self._log.topics
        identity = self._log.identity(topics.envelopes)
        known = self._store.names(paths.TOPIC_IDS)
        if identity in known:
            return
        if known:
            log.error("the topic %s was deleted and made anew", topics.envelopes)
            writer = self._log.writer()
            writer.send(topics.windows, None, [TOPIC_RESET], 0)
            writer.flush()
        self._store.create(f"{paths.TOPIC_IDS}/{identity}", b"")

    def finish(self) -> None:
        """Each turn leaves nothing behind."""

    def close(self) -> None:
        """It holds nothing open."""
