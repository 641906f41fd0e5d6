"""Drift monitoring that is quiet, sharp and provable."""

from typing import TYPE_CHECKING

from driftseal_client.lazy import on_first_use

if TYPE_CHECKING:
    from driftseal.contracts.errors import DriftsealError as DriftsealError
    from driftseal.detectors.topk import topk_features as topk_features
    from driftseal.offline import Baseline as Baseline
    from driftseal.offline import Report as Report
    from driftseal.offline import backtest as backtest
    from driftseal.offline import fit as fit
    from driftseal.producer import Producer as Producer
    from driftseal.producer import read_llm as read_llm

# Loaded on first use: a model server that only produces should not pay for the statistics.
_MODULES = {
    "Baseline": "offline",
    "DriftsealError": "contracts.errors",
    "Producer": "producer",
    "Report": "offline",
    "backtest": "offline",
    "fit": "offline",
    "read_llm": "producer",
    "topk_features": "detectors.topk",
}
__all__ = list(_MODULES)
__getattr__ = on_first_use(__name__, _MODULES)
