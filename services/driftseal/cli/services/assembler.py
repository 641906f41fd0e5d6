from driftseal.assembler import Assembler
from driftseal.cli.wiring import signing_as
from driftseal.contracts.settings import Settings


def assembler(settings: Settings) -> Assembler:
    return Assembler(*signing_as("assembler", settings))


BUILDERS = [assembler]
