"""What is known of a window: its span, its counts and how complete it is."""

from typing import Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict

from driftseal.contracts.names import MonitorName

Completeness = Literal["PROVEN", "UNATTESTED", "INCOMPLETE"]


class Shape(BaseModel):
    """The base of what is signed: immutable, and with no unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class WindowId(Shape):
    monitor: MonitorName
    start: AwareDatetime
    end: AwareDatetime
    revision: int


class Counts(Shape):
    """Received = stored + duplicate + rejected + too late (+ open, in a tally).

    Lost ones never came.
    """

    received: int = 0
    stored: int = 0
    duplicate: int = 0
    rejected: dict[str, int] = {}
    too_late: int = 0
    lost: int = 0

    @property
    def add_up(self) -> bool:
        """Of sealed windows."""
        settled = self.stored + self.duplicate + self.too_late
        return self.received == settled + sum(self.rejected.values())


class Shortfall(Shape):
    """A producer that cannot vouch for a window."""

    producer_id: str
    lost: int
    timed_out: bool


class Attestation(Shape):
    """How much of a window's traffic its producers vouch for."""

    completeness: Completeness
    producers: int = 0
    timed_out: int = 0
    unnumbered_rows: int = 0
    offsets_lost: int = 0
    lost_at_least: int = 0  # `Counts.lost` also has the missing rows that may be a neighbour's
    shortfalls: list[Shortfall] = []

    @property
    def bounds_loss(self) -> bool:
        """Whether `Counts.lost` is an upper bound. If not, more may be missing than anyone saw."""
        unknown = self.timed_out or self.offsets_lost or self.unnumbered_rows
        return not unknown and self.completeness != "UNATTESTED"
