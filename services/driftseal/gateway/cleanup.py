"""The gateway's work between requests. While it fails, the gateway is not ready."""

import time

from driftseal.contracts.time import now
from driftseal.gateway import kserve, stamps
from driftseal.gateway.relay import Relay
from driftseal.gateway.settings import GatewaySettings

_ROUND_SECONDS = 2


class Cleanup:
    """Sends KServe halves that waited too long, and forgets the times kept for retries."""

    def __init__(self, relay: Relay, settings: GatewaySettings) -> None:
        self._relay = relay
        self._settings = settings
        self._due_at = 0.0

    def turn(self) -> None:
        if time.monotonic() < self._due_at:
            time.sleep(0.1)
            return
        relay = self._relay
        join_within = self._settings.gateway_join_within
        remember_for = max(join_within, self._settings.gateway_retry_within)
        relay.log.partitions(relay.log.topics.envelopes, patience=5)  # raises if the log is down
        is_behind = kserve.give_up_waiting(relay, now() - join_within)
        with relay.database.writing() as connection:
            is_behind |= stamps.forget(connection, now() - remember_for)
        pause = 0 if is_behind else _ROUND_SECONDS
        self._due_at = time.monotonic() + pause

    def finish(self) -> None:
        """Nothing to do: whatever waits is in the database."""

    def close(self) -> None:
        self._relay.database.close()
