"""What every check is."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import pyarrow as pa
from numpy.typing import NDArray

from driftseal.checks.window import Window
from driftseal.contracts.policy import Policy
from driftseal.contracts.results import Result

Arrays = dict[str, NDArray[Any]]


class Check(ABC):
    """One check, on one segment's reference rows."""

    method: ClassVar[str]
    """Named in each result. Its version rises whenever the same input would give another result."""

    @classmethod
    def prepare(cls, policy: Policy, reference: pa.Table) -> Arrays:
        """What is costly or inexact to compute again. It is signed with the baseline, and given to `__init__`."""
        return {}

    @abstractmethod
    def __init__(self, policy: Policy, reference: pa.Table, prepared: Arrays) -> None: ...

    @abstractmethod
    def measure(self, window: Window) -> Result:
        """Must not depend on the order of the rows."""
