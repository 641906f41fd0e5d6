"""Who may do what: tokens, roles and monitor scopes, and sign-in through OpenID Connect."""

from driftseal.infra.access.principal import Permission, Principal, Role

__all__ = ["Permission", "Principal", "Role"]
