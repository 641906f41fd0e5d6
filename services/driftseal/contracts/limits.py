"""Sizes past which input is refused and counted."""

from driftseal_client.limits import MONITOR_NAME_LENGTH as MONITOR_NAME_LENGTH
from driftseal_client.limits import POLICY_NOTICE as POLICY_NOTICE
from driftseal_client.limits import TEXT_BYTES as TEXT_BYTES

ENVELOPE_BYTES = 900_000  # under Kafka's default record limit
BATCH_ROWS = 10_000  # in one batch record
BATCH_UNPACKED_BYTES = 8 * 2**20  # a batch record, with each text of its dictionary written out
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
