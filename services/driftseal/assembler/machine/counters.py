"""Running totals, so that every envelope is accounted for."""

from dataclasses import dataclass, field


@dataclass(slots=True)
class Uncharged:
    """Rows that reached no window. They count against the coverage of the next one to close."""

    rejected: dict[str, int] = field(default_factory=dict)
    too_late: int = 0
    lost: int = 0


@dataclass(slots=True)
class Counters:
    accepted: int = 0
    too_late: int = 0
    rejected: dict[str, int] = field(default_factory=dict)
    last_rejected_offsets: dict[str, int] = field(default_factory=dict)
    uncharged: Uncharged = field(default_factory=Uncharged)

    @property
    def received(self) -> int:
        return self.accepted + self.too_late + sum(self.rejected.values())

    def reject(self, reason: str, count: int, last_offset: int, *, charge: bool = True) -> None:
        self.rejected[reason] = self.rejected.get(reason, 0) + count
        self.last_rejected_offsets[reason] = last_offset
        if charge:
            self.uncharged.rejected[reason] = self.uncharged.rejected.get(reason, 0) + count

    def count_too_late(self, count: int) -> None:
        self.too_late += count
        self.uncharged.too_late += count

    def take_uncharged(self) -> Uncharged:
        uncharged = self.uncharged
        self.uncharged = Uncharged()
        return uncharged
