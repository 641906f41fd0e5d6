from typing import NamedTuple


class SetupProblem(NamedTuple):
    kind: str
    problem: str
    mend: str
