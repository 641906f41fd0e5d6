from driftseal import broker
from driftseal.contracts.settings import Settings
from driftseal.evidence import Archive
from driftseal.findings.server import Server, listen
from driftseal.findings.storage import Database
from driftseal.gateway.app import create_app
from driftseal.gateway.relay import Relay
from driftseal.gateway.settings import GatewaySettings
from driftseal.gateway.upkeep import Upkeep


def gateway(settings: Settings) -> Server:
    own = GatewaySettings.load()
    return Server(create_app(_relay(settings), own.gateway_rate), listen(own.gateway_host, own.gateway_port))


def gateway_upkeep(settings: Settings) -> Upkeep:
    return Upkeep(_relay(settings), GatewaySettings.load())


def _relay(settings: Settings) -> Relay:
    return Relay(broker.connect(settings), Archive.open(settings), Database.open(settings))


BUILDERS = [gateway, gateway_upkeep]
