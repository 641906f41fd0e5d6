"""Sends a model's responses to Driftseal's gateway, with the standard library alone."""

from typing import TYPE_CHECKING

from driftseal_client.lazy import on_first_use

if TYPE_CHECKING:
    from driftseal_client.errors import DriftsealError as DriftsealError
    from driftseal_client.producer import Producer as Producer
    from driftseal_client.sending.queue import ProducerCounts as ProducerCounts

# Loaded on first use: all of Driftseal reads rows by this package's rules, and few parts send any.
_MODULES = {"DriftsealError": "errors", "Producer": "producer", "ProducerCounts": "sending.queue"}
__all__ = list(_MODULES)
__getattr__ = on_first_use(__name__, _MODULES)
