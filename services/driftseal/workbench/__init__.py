"""Work on files and tables: read them, suggest and publish a policy, check one against another."""

from driftseal.workbench.baseline import Baseline, fit
from driftseal.workbench.report import Report

__all__ = ["Baseline", "Report", "fit"]
