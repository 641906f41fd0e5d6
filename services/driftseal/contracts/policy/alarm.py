from driftseal.contracts.policy.section import Section


class AlarmPolicy(Section):
    """When findings open a case."""
