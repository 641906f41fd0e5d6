"""`backtest`: the cases that a policy would have opened over a table of history."""

from driftseal.workbench.history.backtest import Backtest
from driftseal.workbench.history.run import backtest

__all__ = ["Backtest", "backtest"]
