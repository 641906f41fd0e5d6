"""The errors that the client raises on purpose."""


class DriftsealError(Exception):
    """The message names the cause, and is fit to show to a user."""


class BadInput(DriftsealError, ValueError):
    """A file, table, setting or argument cannot be used."""


class Unavailable(DriftsealError):
    """The gateway, log, store or database did not answer. The same call may work later."""
