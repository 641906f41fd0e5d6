"""Builds the gateway's HTTP server, and the cleanup of its tables."""

from driftseal.contracts.settings import Settings
from driftseal.gateway.app import create_app
from driftseal.gateway.cleanup import Cleanup
from driftseal.gateway.relay import Relay
from driftseal.gateway.settings import GatewaySettings
from driftseal.infra import broker
from driftseal.infra.database import Database
from driftseal.infra.evidence import Archive
from driftseal.infra.http_server import Server, listen


def gateway(settings: Settings) -> Server:
    options = GatewaySettings.load()
    app = create_app(_relay(settings), options.gateway_rate)
    return Server(app, listen(options.gateway_host, options.gateway_port))


def gateway_cleanup(settings: Settings) -> Cleanup:
    return Cleanup(_relay(settings), GatewaySettings.load())


def _relay(settings: Settings) -> Relay:
    return Relay(broker.connect(settings), Archive.open(settings), Database.open(settings))
