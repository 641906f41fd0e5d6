"""What a producer asks of the gateway, or of Kafka and the evidence store."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from driftseal_client.declaration import Declaration
from driftseal_client.rows.layout import Layout
from driftseal_client.rows.responses import Response
from driftseal_client.sending.numbering import HeartbeatFields
from driftseal_client.sending.queue import BrokerHealth, Table

PATIENCE_SECONDS = 300  # for which a shipment is tried again


class Shipment(NamedTuple):
    """Responses with consecutive numbers, and any heartbeat that follows them."""

    responses: list[Response] | Table
    first: int
    allowlist: Layout
    heartbeat: HeartbeatFields | None


class Acknowledgement(NamedTuple):
    """What the receiver acknowledged of a shipment."""

    responses: int
    heartbeat: bool
    stopped: str | None = None  # "paused" or "retired", if it says that the monitor is


class Channel(Protocol):
    """One process's connection."""

    def deliver(self, shipment: Shipment) -> Acknowledgement:
        """Tries for `PATIENCE_SECONDS`, and never raises. A bad response spoils no other."""

    def disconnect(self) -> None:
        """The sender has ended."""

    def stop_retrying(self) -> None:
        """Nobody waits for the outcome any more. Any thread may call it."""


class Transport(Protocol):
    """It outlives a fork. What it opens does not, so each process opens its own."""

    linger_seconds: float
    """How long responses gather before they are sent."""
    may_pause: bool
    """Whether `observe` may pause, to let the sender catch up."""
    reports_stops: bool
    """Whether each delivery says if the monitor is paused or retired."""
    can_read_policy: bool
    """False for a producer that has the broker's address, and no key to verify a policy with."""

    def open_channel(self, producer_id: str, health: BrokerHealth) -> Channel: ...

    def open_policy_reader(self) -> Callable[[], Declaration]: ...
