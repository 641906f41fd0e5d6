"""The services' checks on files and tables, with no broker, keys or database."""

from driftseal.offline.baseline import Baseline, fit
from driftseal.offline.history import Backtest, backtest
from driftseal.offline.report import Report

__all__ = ["Backtest", "Baseline", "Report", "backtest", "fit"]
