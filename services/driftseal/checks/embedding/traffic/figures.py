"""What is signed of a window's new traffic, and its words."""

from driftseal.checks.statement import Figures, Statement
from driftseal.checks.vectors.ids import ids_in_words
from driftseal.contracts.spelling import counted, percent

FEATURE = "embedding"

Points = list[list[float]]  # each is x and y


class TrafficMap(Figures):
    """A sample of each side in two dimensions. Each group lies in a direction of its own."""

    reference: Points
    live: Points
    """Those in no group."""
    groups: list[Points]


class Group(Statement):
    """Similar requests that are much commoner in the window than in the reference."""

    code: str = "group_of_requests"
    number: int  # from 1, the largest first
    rows: int
    expected_rows: float  # in a window of this size, going by the reference
    typical: list[str]
    nearest_known: list[str]

    def sentence(self) -> str:
        expected = f"{self.expected_rows:,.0f}" if self.expected_rows >= 1 else "hardly any"
        return (
            f"Group {self.number} has {self.rows:,} similar requests, "
            f"where the reference would give {expected}."
            f"{ids_in_words('Nearest known', self.nearest_known)}"
        )


class NewRequests(Statement):
    code: str = "new_requests"
    rows: int
    requests: int
    groups: int

    def sentence(self) -> str:
        text = (
            f"About {self.rows:,} of {self.requests:,} requests are of kinds "
            "that are new, or were much rarer."
        )
        if self.groups:
            text += f" They include {counted(self.groups, 'group')} of similar requests."
        return text


class UnusualLengths(Statement):
    code: str = "unusual_vector_lengths"
    rows: int
    requests: int

    def sentence(self) -> str:
        return (
            f"About {self.rows:,} of {self.requests:,} requests have a vector of unusual length, "
            "as when its scaling changes."
        )


class MixChanged(Statement):
    code: str = "mix_of_requests_changed"
    rarer_share: float = 0.0
    rarer: list[str] = []  # ids in the reference

    def sentence(self) -> str:
        if not self.rarer_share:
            return "The mix of requests changed, though no kind of request stands out."
        return (
            f"Kinds of request that made up about {percent(self.rarer_share)} of the reference "
            f"have become much rarer.{ids_in_words('Such as', self.rarer)}"
        )
