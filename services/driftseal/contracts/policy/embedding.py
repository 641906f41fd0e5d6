from driftseal.contracts.policy.section import Section


class EmbeddingPolicy(Section):
    """Drift in embeddings, as a population."""
