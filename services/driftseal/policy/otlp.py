"""The `[otlp]` section of a policy."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal

from pydantic import Field

from driftseal.contracts.names import Text
from driftseal.contracts.section import Section

Signal = Literal["traces", "logs"]


class OtlpRule(Section):
    """Which OpenTelemetry spans of calls to a model are this monitor's responses."""

    match: Annotated[dict[Text, Text | list[Text]], Field(max_length=20)]
    """Attributes of the span or its resource, each with the value or values that it may have.
    A * stands for any text."""
    signal: Signal = "traces"
    """"logs" takes the conventions' inference events instead. An app may send both for one call."""

    def picks(self, attributes: Mapping[str, Any]) -> bool:
        return all(_fits(attributes.get(name), wanted) for name, wanted in self.match.items())


def _fits(value: Any, wanted: str | list[str]) -> bool:
    if not isinstance(value, str | int | float):
        return False
    text = str(value).lower() if isinstance(value, bool) else str(value)
    patterns = [wanted] if isinstance(wanted, str) else wanted
    return any(text == pattern or fnmatchcase(text, pattern) for pattern in patterns)
