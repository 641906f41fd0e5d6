"""The keys of a monitor file. A new one is a field here, and a line in `overrides` or `options`."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from driftseal.checks.calibration.policy import Cycle
from driftseal.checks.input.policy import FeatureOverride
from driftseal.contracts import limits
from driftseal.contracts.columns import Columns
from driftseal.contracts.cron import shortest_interval
from driftseal.contracts.names import MonitorName, Text
from driftseal.contracts.section import Alpha, Names
from driftseal.contracts.time import HOUR, SECOND, Duration, format_duration, parse_duration
from driftseal.contracts.window_policy import known_zone
from driftseal.policy.otlp import OtlpRule
from driftseal.rows import behaviour
from driftseal.rows.layout import Layout
from driftseal.suggest import Options

NOT_FOR_JOBS = ("window", "clock", "cycle")

_LONGEST_RUN = 6 * HOUR
_ANY_FUTURE = "5200w"  # a century, since a job may score rows that are dated ahead


def _is_cron(schedule: str) -> bool:
    return len(schedule.split()) > 2


def _interval(schedule: str) -> int:
    """The least time between a job's runs. Raises `ValueError` for a bad schedule."""
    if _is_cron(schedule):
        return shortest_interval(schedule)
    try:
        interval = parse_duration(schedule)
    except ValueError:
        interval = 0
    if not interval:
        raise ValueError('give a duration such as "1d", or a cron expression such as "30 2 * * *"')
    return interval


def _valid_schedule(schedule: str) -> str:
    _interval(schedule)
    return schedule


def _as_list(names: Any) -> Any:
    return [names] if isinstance(names, str) else names


Length = Annotated[Duration, Field(gt=0)]


class Choices(Columns):
    """What a person decides about a monitor. The rest of its policy is suggested."""

    monitor: MonitorName
    reference: Annotated[list[str], BeforeValidator(_as_list)] = []
    embedding: Annotated[Names, BeforeValidator(_as_list)] = []  # type: ignore[assignment]
    output_embedding: Annotated[Names, BeforeValidator(_as_list)] = []
    llm: bool = False
    otlp: OtlpRule | None = None
    extractor: str | None = None
    learn: Length | None = None
    numeric: Names = []
    categorical: Names = []
    segments: Names = []
    exclude: Names = []
    window: Length | None = None
    clock: Literal["wall", "event"] = "wall"
    schedule: Annotated[str, AfterValidator(_valid_schedule)] | None = None
    cycle: Cycle | None = None
    zone: Annotated[str, AfterValidator(known_zone)] | None = None
    alpha: Alpha | None = None
    labels: dict[Text, Text] = {}
    features: dict[Text, FeatureOverride] = {}
    policy: dict[str, Any] = {}

    @model_validator(mode="after")
    def _has_one_kind_for_each(self) -> Self:
        both = set(self.numeric) & {*self.categorical, *self.segments}
        if both:
            raise ValueError(f"{min(both)!r} is listed both as a number and as a category")
        return self

    @model_validator(mode="after")
    def _has_few_embeddings(self) -> Self:
        names = [*self.embedding, *self.output_embedding]
        if len(set(names)) < len(names) or len(names) > limits.EMBEDDINGS:
            raise ValueError(f"a monitor takes up to {limits.EMBEDDINGS} embeddings, each once")
        return self

    @property
    def roles(self) -> dict[str, str | list[str]]:
        """The columns that are not features. Named embeddings are lists of columns."""
        roles = self.model_dump(include=set(Columns.model_fields), exclude_defaults=True)
        if len(self.embedding) > 1 or self.output_embedding:
            roles["embedding"] = self.embedding
            roles["output_embedding"] = self.output_embedding
        elif self.embedding:
            roles["embedding"] = self.embedding[0]
        return roles

    @property
    def listed_features(self) -> Layout:
        """Those that are features whatever a reference suggests. A segment is one anyway."""
        categorical = [name for name in self.categorical if name not in self.segments]
        features = Layout(tuple(self.numeric), tuple(categorical))
        if self.llm or self.otlp:
            features = features.joined(behaviour.LAYOUT)
        numeric = tuple(self.included(features.numeric))
        return replace(
            features, numeric=numeric, categorical=tuple(self.included(features.categorical))
        )

    @property
    def listed_names(self) -> set[str]:
        """Those that are excluded too."""
        names = {*self.numeric, *self.categorical, *self.segments}
        if self.llm or self.otlp:
            names |= {*behaviour.LAYOUT.numeric, *behaviour.LAYOUT.categorical}
        return names

    def included(self, names: Iterable[str]) -> list[str]:
        """`exclude` wins over any list, such as one in the defaults."""
        return [name for name in names if name not in self.exclude]

    def switches_off(self, section: str) -> bool:
        return self.policy.get(section) is False

    @property
    def names_what_to_learn(self) -> bool:
        features = self.listed_features
        roles = self.roles.keys() - {"time", "id", "trace_id"}
        segments = self.included(self.segments)
        return bool(features.numeric or features.categorical or segments or roles)

    def signed_form(self) -> dict[str, Any]:
        """Without paths, which differ between machines, and without keys that are not set."""
        return self.model_dump(mode="json", exclude={"reference"}, exclude_defaults=True)

    def options(self) -> Options:
        """What shapes the suggested policy."""
        length = _interval(self.schedule) if self.schedule else self.window
        return Options(
            monitor=self.monitor,
            window=format_duration(length) if length else None,
            clock="run" if self.schedule else self.clock,
            segments=self.included(self.segments),
            exclude=self.exclude,
            alpha=self.alpha,
            columns=self.roles,
            cycle=self.cycle,
            zone=self.zone,
        )

    def overrides(self) -> dict[str, Any]:
        """The keys of the policy that are set, and not suggested. `policy` goes over these."""
        overrides: dict[str, Any] = {"labels": self.labels, "otlp": self.otlp}
        if self.schedule:
            overrides["window"] = _job_rules(self.schedule)
        return overrides


def _job_rules(schedule: str) -> dict[str, Any]:
    time_to_run = min(_interval(schedule) / 4, _LONGEST_RUN)
    return {
        "grace": "0s",
        "maximum_future": _ANY_FUTURE,
        "overdue_after": format_duration(math.ceil(time_to_run / SECOND) * SECOND),
        "cron": schedule if _is_cron(schedule) else None,
    }
