"""The [columns] section of a policy."""

from driftseal.contracts.names import Text
from driftseal.contracts.section import Section


class Columns(Section):
    """Which column of a file or table holds what. Features go by their own names."""

    time: Text | None = None
    """The event time."""
    output: Text | None = None
    """The model's label."""
    score: Text | None = None
    """The model's score, or its numeric answer."""
    probabilities: Text | None = None
    """A list of class probabilities."""
    logprobs: Text | None = None
    """A list of positions, each a list of log probabilities."""
    embedding: Text | None = None
    """A vector."""
    id: Text | None = None
    """A unique id. Rows with the same id and values are stored once in a window."""
    trace_id: Text | None = None
    """What an investigator looks the request up by."""
