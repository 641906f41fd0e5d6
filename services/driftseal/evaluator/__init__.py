"""Signed windows in, signed results out."""

from driftseal.evaluator.evaluation import Evaluation
from driftseal.evaluator.service import Evaluator

__all__ = ["Evaluation", "Evaluator"]
