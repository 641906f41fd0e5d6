"""The auditor's tools. All but `prune` and `export` need only public keys."""

from driftseal.audit.bundle import export_bundle, open_bundle
from driftseal.audit.prune import Pruned, prune
from driftseal.audit.report import Problem, Report
from driftseal.audit.scope import Scope
from driftseal.audit.verify import verify_checkpoints, verify_monitor

__all__ = [
    "Problem",
    "Pruned",
    "Report",
    "Scope",
    "export_bundle",
    "open_bundle",
    "prune",
    "verify_checkpoints",
    "verify_monitor",
]
