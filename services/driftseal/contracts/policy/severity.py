from driftseal.contracts.policy.section import Section


class SeverityPolicy(Section):
    """How severe a case is, by the size of its effect."""
