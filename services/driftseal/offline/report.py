"""The results of one window."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from driftseal.checks import result as statuses
from driftseal.checks.result import ControlStatus, FindingStatus, Result, causes_of
from driftseal.contracts.canonical import canonical_json
from driftseal.contracts.errors import BadInput
from driftseal.contracts.names import WHOLE_WINDOW
from driftseal.report.overview import overview


class Report:
    """What `Baseline.check` found. `typed_results` has the same results as models."""

    def __init__(self, results: list[Result]) -> None:
        self.typed_results = results

    @cached_property
    def results(self) -> list[dict[str, Any]]:
        """Every check on every segment, as JSON-ready dicts."""
        return [result.shown_form() for result in self.typed_results]

    @cached_property
    def causes(self) -> list[dict[str, Any]]:
        """What explains the findings, the most important first, as JSON-ready dicts."""
        return [cause.shown_form() for cause in causes_of(self.typed_results)]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Report) and self.results == other.results

    @property
    def control_status(self) -> ControlStatus:
        """The worst among its results."""
        return statuses.control_status(self.typed_results)

    @property
    def finding_status(self) -> FindingStatus:
        """FINDING if anything drifted, and NO_FINDING only if every result is clean."""
        return statuses.finding_status(self.typed_results)

    def result(self, check: str, segment: str = WHOLE_WINDOW) -> dict[str, Any]:
        """One check, on the whole window or on a segment such as "region=eu".

        Raises `BadInput` if the policy has no such check or segment.
        """
        for result in self.typed_results:
            if (result.check, result.segment) == (check, segment):
                return result.shown_form()
        checks = ", ".join(dict.fromkeys(result.check for result in self.typed_results))
        segments = ", ".join(dict.fromkeys(result.segment for result in self.typed_results))
        raise BadInput(
            f"there is no result for {check!r} on {segment!r}; "
            f"checks: {checks}; segments: {segments}"
        )

    def to_json(self) -> str:
        """Canonical JSON (RFC 8785)."""
        overall = {"control_status": self.control_status, "finding_status": self.finding_status}
        return canonical_json(overall | {"results": self.results}).decode()

    def to_html(
        self,
        facts: Mapping[str, str] | None = None,
        footnotes: Sequence[str] = (),
        *,
        fragment: bool = False,
    ) -> str:
        """One self-contained page. `facts` go under its headline."""
        from driftseal.report.pages import check_page  # noqa: PLC0415 (Jinja is slow to load)

        facts = facts or {"Live": f"{self.typed_results[0].rows:,} rows"}
        return check_page(overview(self.typed_results), facts, footnotes, fragment)

    def _repr_html_(self) -> str:
        return self.to_html(fragment=True)

    def __repr__(self) -> str:
        headline = overview(self.typed_results).headline
        return f"<Report {self.control_status} {self.finding_status}: {headline}>"
