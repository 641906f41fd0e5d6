"""What a reference's own windows show. Real rows are not independent, so real windows differ by more than chance."""

from driftseal.checks.calibration.fitting import Observation, Observer, calibrate
from driftseal.checks.calibration.limits import Limits, Ordinary
from driftseal.checks.calibration.volume import Volume

__all__ = ["Limits", "Observation", "Observer", "Ordinary", "Volume", "calibrate"]
