"""Running totals, so that every envelope is accounted for."""

from dataclasses import dataclass, field


@dataclass(slots=True)
class Books:
    accepted: int = 0
    too_late: int = 0
    rejected: dict[str, int] = field(default_factory=dict)
    last_rejected_offsets: dict[str, int] = field(default_factory=dict)
    # Rows that reach no window count against the next one that closes.
    uncharged_too_late: int = 0
    uncharged_lost: int = 0
    uncharged_rejected: dict[str, int] = field(default_factory=dict)

    @property
    def received(self) -> int:
        return self.accepted + self.too_late + sum(self.rejected.values())

    def reject(self, reason: str, count: int, last_offset: int, *, charge: bool = True) -> None:
        self.rejected[reason] = self.rejected.get(reason, 0) + count
        self.last_rejected_offsets[reason] = last_offset
        if charge:
            self.uncharged_rejected[reason] = self.uncharged_rejected.get(reason, 0) + count

    def miss(self, count: int) -> None:
        self.too_late += count
        self.uncharged_too_late += count

    def charge(self) -> tuple[dict[str, int], int, int]:
        charged = self.uncharged_rejected, self.uncharged_too_late, self.uncharged_lost
        self.uncharged_rejected, self.uncharged_too_late, self.uncharged_lost = {}, 0, 0
        return charged
