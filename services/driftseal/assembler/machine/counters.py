"""Running totals, so that every envelope is accounted for."""

from dataclasses import dataclass, field


@dataclass(slots=True)
class Counters:
    accepted: int = 0
    too_late: int = 0
    rejected: dict[str, int] = field(default_factory=dict)  # by reason
    last_rejected_offsets: dict[str, int] = field(default_factory=dict)

    @property
    def received(self) -> int:
        return self.accepted + self.too_late + sum(self.rejected.values())

    def reject(self, reason: str, count: int, last_offset: int) -> None:
        self.rejected[reason] = self.rejected.get(reason, 0) + count
        self.last_rejected_offsets[reason] = last_offset


@dataclass(slots=True)
class Charges:
    """Rejected and too late rows that count against one window's coverage."""

    rejected: dict[str, int] = field(default_factory=dict)  # by reason
    too_late: int = 0

    def add(self, reason: str | None, count: int) -> None:
        """`reason` is None for rows that were too late."""
        if reason is None:
            self.too_late += count
        elif count:
            self.rejected[reason] = self.rejected.get(reason, 0) + count

    def take(self) -> list[tuple[str | None, int]]:
        """Empties it, and returns each reason with its count."""
        taken: list[tuple[str | None, int]] = list(self.rejected.items())
        if self.too_late:
            taken.append((None, self.too_late))
        self.rejected = {}
        self.too_late = 0
        return taken

    def move_to(self, other: "Charges") -> None:
        for reason, count in self.take():
            other.add(reason, count)
