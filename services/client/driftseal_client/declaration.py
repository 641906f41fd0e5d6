"""What a monitor's policies ask of each response."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from driftseal_client.clock import NEVER
from driftseal_client.rows.layout import Layout
from driftseal_client.rows.responses import DeclaredFeatures

Clock = str | None  # as in the policy's [window]; None for a producer that has no policy


@dataclass(frozen=True)
class Declaration:
    """The features and outputs that may leave a server."""

    layout: Layout
    columns: Mapping[str, str | None] = field(default_factory=dict)
    """The policy's [columns] section, for a producer that takes tables."""
    clock: Clock = None
    watched_from: int = NEVER
    """No window holds an earlier response."""
    stopped: str | None = None
    """Whether it is paused or retired. Through the gateway, each receipt says so instead."""

    @cached_property
    def features(self) -> DeclaredFeatures:
        return DeclaredFeatures(self.layout)


def named_declaration(
    numeric: Sequence[str] | None, categorical: Sequence[str] | None
) -> Declaration | None:
    """For a caller that names the features itself. None if it names neither kind."""
    if numeric is None and categorical is None:
        return None
    return Declaration(Layout(_names(numeric), _names(categorical)))


def _names(given: Sequence[str] | None) -> tuple[str, ...]:
    if given is None:
        return ()
    if isinstance(given, str):
        return (given,)
    return tuple(map(str, given))
