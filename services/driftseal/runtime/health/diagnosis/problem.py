"""One thing that `status` finds wrong."""

from typing import NamedTuple


class SetupProblem(NamedTuple):
    kind: str  # for scripts
    problem: str
    mend: str  # what to do about it
