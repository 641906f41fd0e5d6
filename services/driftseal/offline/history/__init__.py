"""`backtest`: the cases that a policy would have opened over a table of history."""

from driftseal.offline.history.backtest import Backtest
from driftseal.offline.history.run import backtest

__all__ = ["Backtest", "backtest"]
