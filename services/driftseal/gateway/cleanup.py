"""The gateway's work between requests. While it fails, the gateway is not ready."""

import time

from driftseal.contracts.time import now
from driftseal.gateway import kserve, stamps
from driftseal.gateway.relay import Relay
from driftseal.gateway.settings import GatewaySettings

_ROUND_SECONDS = 2


class Cleanup:
    def __init__(self, relay: Relay, settings: GatewaySettings) -> None:
        self._relay, self._settings, self._due_at = relay, settings, 0.0

    def turn(self) -> None:
        if time.monotonic() < self._due_at:
            time.sleep(0.1)
            return
        relay, joining = self._relay, self._settings.gateway_join_within
        relay.log.partitions(relay.log.topics.envelopes, patience=5)
        behind = kserve.give_up_waiting(relay, now() - joining)
        with relay.database.writing() as connection:
            behind |= stamps.forget(
                connection, now() - max(joining, self._settings.gateway_retry_within)
            )
        self._due_at = time.monotonic() + (0 if behind else _ROUND_SECONDS)

    def finish(self) -> None:
        """What waits is in the database."""

    def close(self) -> None:
        self._relay.database.close()
