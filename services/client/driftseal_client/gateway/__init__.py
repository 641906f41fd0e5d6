"""A producer's way through the gateway: numbered batches of JSON, and the policy's features."""

from driftseal_client.gateway.transport import GatewayTransport

__all__ = ["GatewayTransport"]
