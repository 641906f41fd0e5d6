"""Who may do what: tokens, roles and monitor scopes."""

from driftseal.infra.access.principal import Permission, Principal, Role

__all__ = ["Permission", "Principal", "Role"]
