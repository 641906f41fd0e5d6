"""The auditor's tools. All but `prune` and `export` need only public keys."""

from driftseal.audit.bundle import export_bundle, open_bundle
from driftseal.audit.prune import Pruned, prune
from driftseal.audit.report import AuditProblem, AuditReport
from driftseal.audit.scope import ChainSpan
from driftseal.audit.verify import verify_checkpoints, verify_monitor

__all__ = [
    "AuditProblem",
    "AuditReport",
    "ChainSpan",
    "Pruned",
    "export_bundle",
    "open_bundle",
    "prune",
    "verify_checkpoints",
    "verify_monitor",
]
