"""Pure rules from a run of results to cases, for the findings service and `backtest` alike."""

from driftseal.cases.tracks import Condition, Track, Tracks, follow

__all__ = ["Condition", "Track", "Tracks", "follow"]
