from driftseal.cli.wiring import signing_as
from driftseal.contracts.settings import Settings
from driftseal.evaluator import Evaluator


def evaluator(settings: Settings) -> Evaluator:
    return Evaluator(*signing_as("evaluator", settings))


BUILDERS = [evaluator]
