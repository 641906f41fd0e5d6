"""Sizes past which input is refused and counted."""

ENVELOPE_BYTES = 900_000  # under Kafka's default record limit
TEXT_BYTES = 256  # an id, label, category or feature name
MONITOR_NAME_LENGTH = 128
FEATURES = 5_000
CATEGORIES = 10_000  # in one vocabulary
VECTOR_LENGTH = 65_536  # numbers in an embedding, or class probabilities
EMBEDDINGS = 8  # named ones, in one monitor
POSITIONS = 65_536  # tokens in one response
SEGMENTS = 1_000
MONITORS_WITHOUT_POLICY = 1_000  # counted by name in one partition; the rest count together
PRODUCERS = 10_000  # within the reach of one monitor's open and amendable windows
SEQUENCE = 2**40  # envelopes from one producer id
REFUSED_ROWS = 1_000_000  # that one record of a gateway may report
OPEN_WINDOWS = 100_000  # for one monitor

# Microseconds between a policy that needs more of each response and its first live window.
# Producers and gateways look for a new policy three times as often.
POLICY_NOTICE = 15_000_000
