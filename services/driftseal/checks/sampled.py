"""What a result says when its window was too large to be held at once."""

from typing import Literal

from driftseal.checks.statement import Figures


class Sampled(Figures):
    rows: int
    of: int
    used_for: Literal["tests", "searches"]
    """With "searches", each feature was tested on every row."""

    def sentence(self) -> str:
        if self.used_for == "tests":
            return f"The tests used {self.in_words}."
        return f"Each feature was tested on every row. Slices and causes come from {self.in_words}."

    @property
    def in_words(self) -> str:
        return f"a sample of {self.rows:,} of the {self.of:,} rows"
