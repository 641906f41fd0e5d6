"""Builds the evaluator."""

from driftseal.contracts.settings import Settings
from driftseal.evaluator import Evaluator
from driftseal.runtime.wiring import signing_as


def evaluator(settings: Settings) -> Evaluator:
    return Evaluator(*signing_as("evaluator", settings))
