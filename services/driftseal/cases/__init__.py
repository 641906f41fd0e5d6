"""From results to cases, their severity and their alerts, for the services and `backtest` alike.

`tracks` and `budget` decide when findings amount to a case. `reducer` is the way in.
"""
