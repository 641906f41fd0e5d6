"""Drift monitoring that is quiet, sharp and provable."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from driftseal.contracts.errors import DriftsealError as DriftsealError
    from driftseal.detectors.topk import topk_features as topk_features
    from driftseal.producer import Producer as Producer
    from driftseal.producer import read_llm as read_llm
    from driftseal.workbench import Baseline as Baseline
    from driftseal.workbench import Report as Report
    from driftseal.workbench import backtest as backtest
    from driftseal.workbench import fit as fit

# Loaded on first use: a model server that only produces should not pay for the statistics.
_HOMES = {
    "Baseline": "workbench",
    "DriftsealError": "contracts.errors",
    "Producer": "producer",
    "Report": "workbench",
    "backtest": "workbench",
    "fit": "workbench",
    "read_llm": "producer",
    "topk_features": "detectors.topk",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'driftseal' has no attribute {name!r}")
    return getattr(import_module(f"driftseal.{_HOMES[name]}"), name)
