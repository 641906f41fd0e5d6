"""All that the address of a monitor's page can say."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field, model_validator

from driftseal.findings.trends.slice_syntax import LONGEST_SLICE
from driftseal.findings.triage.queue import Words
from driftseal.report.axis import Range

_YEARS = range(1900, 9000)


def _in_utc(moment: datetime) -> datetime:
    """A form's field has no zone."""
    if moment.year not in _YEARS:
        raise ValueError(f"the year must be from {_YEARS[0]} to {_YEARS[-1]}")
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


_Typed = Annotated[datetime, AfterValidator(_in_utc)]


class MonitorPageQuery(BaseModel):
    view: Literal["time", "compare", "policy", "traffic", "file", "producers", "proposal"] = "time"
    range: Range | None = None
    until: _Typed | None = None  # where the axis ends
    slice: str = Field(default="", max_length=LONGEST_SLICE)
    feature: str = Field(default="", max_length=600)
    check: Words = ""  # where two have a feature of that name
    q: Words = ""  # a part of the names of the features to show
    more: bool = False  # whether to show every feature
    a_since: _Typed | None = None
    a_until: _Typed | None = None
    b_since: _Typed | None = None
    b_until: _Typed | None = None
    version: int | None = Field(default=None, ge=1, lt=2**31)

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: dict[str, object]) -> dict[str, object]:
        """Without a script, a form sends its empty fields."""
        return {name: value for name, value in given.items() if value != ""}

    def shows(self, feature: str) -> bool:
        return self.q.strip().casefold() in feature.casefold()
