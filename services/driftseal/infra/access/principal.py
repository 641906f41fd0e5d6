"""Whoever holds a token, and what the token allows."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from driftseal.contracts.errors import BadInput, Forbidden
from driftseal.infra.access.scope import EVERY_MONITOR, Scope

Role = Literal["sender", "viewer", "investigator", "admin"]
Permission = Literal["send", "read", "triage", "administer"]

_PERMISSIONS: dict[Role, tuple[Permission, ...]] = {
    "sender": ("send",),
    "viewer": ("read",),
    "investigator": ("read", "triage"),
    "admin": ("send", "read", "triage", "administer"),
}
_NAME_LENGTH = 256


@dataclass(frozen=True)
class Principal:
    name: str
    role: Role
    scope: Scope = EVERY_MONITOR
    token_id: int | None = None
    expires_at: datetime | None = None

    def __post_init__(self) -> None:
        if not (self.name.strip() and self.name.isprintable() and len(self.name) <= _NAME_LENGTH):
            raise BadInput(f"a name is 1 to {_NAME_LENGTH} printable characters")

    def may(self, permission: Permission, monitor: str | None = None) -> bool:
        """Whether the role allows it, and the scope covers any monitor that is given."""
        if permission not in _PERMISSIONS[self.role]:
            return False
        return monitor is None or self.scope.covers(monitor)

    def require(self, permission: Permission, monitor: str | None = None) -> None:
        """Raises `Forbidden` where `may` is false."""
        if not self.may(permission):
            raise Forbidden(f"the role {self.role} may not {permission}")
        if not self.may(permission, monitor):
            raise Forbidden(f"this token does not cover the monitor {monitor!r}")
