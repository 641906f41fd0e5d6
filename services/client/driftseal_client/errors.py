"""The errors that the client raises on purpose."""


class DriftsealError(Exception):
    """The message names the cause, and is fit to show to a user."""


class BadInput(DriftsealError, ValueError):
    """A file, table, setting or argument cannot be used."""
