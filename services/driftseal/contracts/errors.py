"""Every error that Driftseal raises on purpose."""

from driftseal_client.errors import BadInput as BadInput
from driftseal_client.errors import DriftsealError as DriftsealError
from driftseal_client.errors import Unavailable as Unavailable


class BadPolicy(BadInput):
    """A policy has a wrong or missing key."""


class NoPolicy(BadInput):
    """The monitor has no published policy."""


class BadEvidence(DriftsealError):
    """A signed object is absent, or its signature, role or digest does not hold."""


class SignedOut(DriftsealError):
    """The token is missing, unknown, expired or revoked."""


class Forbidden(DriftsealError):
    """The role or the monitors of the token do not allow it."""


class NotFound(DriftsealError):
    """It does not exist, or lies outside the token's monitors."""


class Conflict(DriftsealError):
    """The case's status does not allow it, or someone else holds the case."""


class NoSuchTopic(Unavailable):
    """The log answered, and lacks one of Driftseal's topics."""
