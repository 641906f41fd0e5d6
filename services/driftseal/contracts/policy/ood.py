from driftseal.contracts.policy.section import Section


class OodPolicy(Section):
    """Responses whose embeddings are unlike any in the reference."""
