"""The object that a model server holds."""

from collections.abc import Mapping, Sequence
from typing import Any

from driftseal_client.base import BUFFER_BYTES, BaseProducer
from driftseal_client.declaration import named_declaration
from driftseal_client.gateway import GatewayTransport
from driftseal_client.rows.responses import Defaults


class Producer(BaseProducer):
    """Sends one monitor's responses through the gateway at `url`, or any of several.

    Only declared features leave the process. They are `numeric` and `categorical`, or else those
    of the monitor's published policy, which it follows. `binding` says what produces an LLM's log
    probabilities, where its requests and responses do not.

    Raises `BadInput` for a wrong argument. It does not wait for the gateway.
    """

    def __init__(
        self,
        monitor: str,
        *,
        url: str | Sequence[str],
        token: str,
        numeric: Sequence[str] | None = None,
        categorical: Sequence[str] | None = None,
        model_revision: str | None = None,
        extractor: str | Mapping[str, str] | None = None,
        binding: Mapping[str, Any] | None = None,
        buffer_bytes: int = BUFFER_BYTES,
    ) -> None:
        transport = GatewayTransport(monitor, url, token, Defaults.of(model_revision, extractor))
        declaration = named_declaration(numeric, categorical)
        super().__init__(monitor, transport, declaration, model_revision, binding, buffer_bytes)
