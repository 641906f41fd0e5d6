"""The services that `serve` takes, and the function that builds each of their threads."""

# A service's main loop comes first. A function's name is its thread's, in logs, probes and metrics.
BUILDERS = {
    "assembler": (
        "driftseal.runtime.services.assembler:assembler",
        "driftseal.runtime.services.assembler:topic_reset_watch",
    ),
    "evaluator": ("driftseal.runtime.services.evaluator:evaluator",),
    "findings": (
        "driftseal.runtime.services.findings:findings",
        "driftseal.runtime.services.findings:dispatcher",
        "driftseal.runtime.services.findings:web",
    ),
    "gateway": (
        "driftseal.runtime.services.gateway:gateway",
        "driftseal.runtime.services.gateway:gateway_cleanup",
    ),
    "retention": ("driftseal.runtime.services.retention:retention",),
}
NAMES = list(BUILDERS)
