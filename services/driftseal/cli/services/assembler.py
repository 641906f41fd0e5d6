from driftseal import broker
from driftseal.assembler import Assembler
from driftseal.assembler.sentinel import Sentinel
from driftseal.cli.wiring import signing_as
from driftseal.contracts.settings import Settings
from driftseal.evidence.store import open_store


def assembler(settings: Settings) -> Assembler:
    return Assembler(*signing_as("assembler", settings))


def sentinel(settings: Settings) -> Sentinel:
    return Sentinel(broker.connect(settings), open_store(settings))


BUILDERS = [assembler, sentinel]
