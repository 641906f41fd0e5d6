"""Work on files and tables: read them, suggest and publish a policy, check one against another, backtest."""

from driftseal.workbench.baseline import Baseline, fit
from driftseal.workbench.history import Backtest, backtest
from driftseal.workbench.report import Report

__all__ = ["Backtest", "Baseline", "Report", "backtest", "fit"]
