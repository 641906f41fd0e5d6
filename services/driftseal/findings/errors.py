"""Why a request is refused."""

from driftseal.contracts.errors import DriftsealError


class SignedOut(DriftsealError):
    """The token is missing, unknown, expired or revoked."""


class Forbidden(DriftsealError):
    """The role or the monitors of the token do not allow it."""


class NotFound(DriftsealError):
    """It does not exist, or lies outside the token's monitors."""


class Conflict(DriftsealError):
    """The case's status does not allow it, or someone else holds the case."""
