"""The limits that both ends of a connection must know."""

TEXT_BYTES = 256  # an id, label, category or feature name
MONITOR_NAME_LENGTH = 128

# Microseconds between a policy that needs more of each response and its first live window.
# Producers and gateways look for a new policy three times as often.
POLICY_NOTICE = 15_000_000
