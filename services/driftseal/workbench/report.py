"""The results of one window."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from driftseal.contracts import results as statuses
from driftseal.contracts.canonical import canonical_json
from driftseal.contracts.errors import BadInput
from driftseal.contracts.names import WHOLE_WINDOW
from driftseal.contracts.results import ControlStatus, FindingStatus, Result
from driftseal.report.overview import overview


@dataclass(frozen=True, repr=False)
class Report:
    results: list[Result]

    @property
    def control_status(self) -> ControlStatus:
        return statuses.control_status(self.results)

    @property
    def finding_status(self) -> FindingStatus:
        return statuses.finding_status(self.results)

    def result(self, check: str, segment: str = WHOLE_WINDOW) -> Result:
        """One check, on the whole window or on a segment such as "region=eu"."""
        for result in self.results:
            if (result["check"], result["segment"]) == (check, segment):
                return result
        checks, segments = (", ".join(dict.fromkeys(r[key] for r in self.results)) for key in ("check", "segment"))
        raise BadInput(f"there is no result for {check!r} on {segment!r}; checks: {checks}; segments: {segments}")

    def to_json(self) -> str:
        """Canonical JSON (RFC 8785)."""
        overall = {"control_status": self.control_status, "finding_status": self.finding_status}
        return canonical_json(overall | {"results": self.results}).decode()

    def to_html(
        self, facts: Mapping[str, str] | None = None, footnotes: Sequence[str] = (), *, fragment: bool = False
    ) -> str:
        """One self-contained page. `facts` go under its headline."""
        from driftseal.report.pages import check_page  # Jinja is slow to load, and most checks print no page

        rows = {"Live": f"{self.results[0]['rows']:,} rows"}
        return check_page(overview(self.results), facts or rows, footnotes, fragment)

    def _repr_html_(self) -> str:
        return self.to_html(fragment=True)

    def __repr__(self) -> str:
        return f"<Report {self.control_status} {self.finding_status}: {overview(self.results).headline}>"
