from typing import NamedTuple


class Problem(NamedTuple):
    kind: str
    problem: str
    mend: str
