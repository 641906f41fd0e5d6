"""How a check is registered: its section of the policy carries its definition.

Whoever reads a policy or a result imports these, so they must not import a check's statistics.
"""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar

from driftseal.checks.result import Result
from driftseal.contracts.columns import Columns
from driftseal.contracts.section import Section
from driftseal.rows.layout import NOTHING, Layout

if TYPE_CHECKING:
    from driftseal.checks.check import Check


_resolve_name = cache(pkgutil.resolve_name)


@dataclass(frozen=True)
class CheckDefinition:
    title: str
    """What people call it."""
    result: type[Result]
    """Its figures, its words, and its tolerance in a replay."""
    implementation: str
    """Its subclass of `Check`, as "module:Class": it suggests, calibrates and measures."""
    is_suggested: Callable[[Layout, Columns], object]
    """Whether a reference with these features and columns gets this check."""
    follows_windows: bool = False
    """Whether it judges a window by those before it. It then needs a run of whole windows."""

    def load(self) -> "type[Check[Any]]":
        check: type[Check[Any]] = _resolve_name(self.implementation)
        return check


class CheckSection(Section):
    """A field of `Policy` whose type is a subclass of this registers a check of that name."""

    definition: ClassVar[CheckDefinition]

    def layout(self) -> Layout:
        """What the check needs of each response."""
        return NOTHING

    def effect_floor(self, feature: str) -> float | None:
        """The least effect at which the feature's main test is a finding, for charts."""
        return None
