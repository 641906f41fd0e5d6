"""Policy + baseline + rows -> results. No I/O and no clock, so anyone can replay them."""

from driftseal.checks.suite import Suite
from driftseal.checks.window import Window

__all__ = ["Suite", "Window"]
