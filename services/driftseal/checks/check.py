"""What every check does: suggest its section, calibrate on a reference, and measure a window."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

import pyarrow as pa
from numpy.typing import NDArray

from driftseal.checks.causes.surrogate import SurrogateSource
from driftseal.checks.definition import CheckSection
from driftseal.checks.draft import Draft
from driftseal.checks.result import Result
from driftseal.checks.window import Window
from driftseal.contracts.window_policy import WindowPolicy

Arrays = dict[str, NDArray[Any]]
FeatureColumns = Mapping[str, pa.ChunkedArray]
S = TypeVar("S", bound=CheckSection)


def with_prefix(arrays: Arrays, prefix: str) -> Arrays:
    """Those whose keys have the prefix, by the rest of their keys."""
    return {key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)}


@dataclass(frozen=True)
class CheckSettings(Generic[S]):
    """What a check may see of its policy."""

    section: S
    window: WindowPolicy | None
    segments: Mapping[str, Sequence[str]]
    followed_columns: Callable[[pa.Table], FeatureColumns]
    """Those of all the other checks. It is for a check that follows windows."""
    surrogate: SurrogateSource


class Check(ABC, Generic[S]):
    """One check, on one segment's reference rows."""

    method: ClassVar[str]
    """Named in each result. Its version rises whenever the same input would give other figures."""
    takes_sample: ClassVar[bool] = True
    """Whether its figures for a very large window come from the sample, `window.rows`."""

    @staticmethod
    @abstractmethod
    def suggest(draft: Draft) -> dict[str, Any]:
        """The keys of its section. Raises `BadInput` if the reference does not allow the check."""

    @classmethod
    def prepare(cls, settings: CheckSettings[S], reference: pa.Table) -> Arrays:
        """Its calibration, and whatever else is costly or inexact to compute again.

        The arrays are signed with the baseline, and given to `__init__`.
        """
        return {}

    @abstractmethod
    def __init__(
        self, settings: CheckSettings[S], reference: pa.Table, prepared: Arrays
    ) -> None: ...

    @abstractmethod
    def measure(self, window: Window) -> Result:
        """Must not depend on the order of the rows."""

    def followed_columns(self, rows: pa.Table) -> FeatureColumns:
        """Columns of numbers or text, a value for each row, in which to look for sudden changes."""
        return {}
