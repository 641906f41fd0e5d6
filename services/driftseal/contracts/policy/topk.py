from driftseal.contracts.policy.section import Section


class TopKPolicy(Section):
    """Drift in top-k log probabilities (AID-D-002.001-G003)."""
