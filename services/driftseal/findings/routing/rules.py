"""The routes file: destinations, and the rules that give a case its team and destinations."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from driftseal.cases.case import ALL_CHECKS, SEVERITIES
from driftseal.contracts.errors import BadInput
from driftseal.contracts.names import Text
from driftseal.contracts.settings import Settings
from driftseal.findings.routing.destinations.chat import Chat
from driftseal.findings.routing.destinations.elasticsearch import Elasticsearch
from driftseal.findings.routing.destinations.splunk import Splunk
from driftseal.findings.routing.destinations.syslog import Syslog
from driftseal.findings.routing.destinations.webhook import Webhook
from driftseal.findings.settings import FindingsSettings
from driftseal.infra.access.scope import Patterns, Scope
from driftseal.policy.severity import Severity

TOPIC = "topic"

Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
# The one list of the kinds of destination. `kind` in the routes file chooses among them.
AnyDestination = Annotated[
    Webhook | Splunk | Elasticsearch | Syslog | Chat, Field(discriminator="kind")
]


def _known_check(name: str) -> str:
    if name not in ALL_CHECKS:
        raise ValueError(f"{name!r} is none of {', '.join(ALL_CHECKS)}")
    return name


class Rule(BaseModel):
    """One [[routes]] table. It matches a case that meets all of its conditions."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    monitors: Patterns = ("*",)
    labels: dict[str, str] = {}
    checks: list[Annotated[str, AfterValidator(_known_check)]] = []
    minimum_severity: Severity = "low"
    team: Text | None = None
    to: list[Name] = []
    stop: bool = False

    def matches(
        self, monitor: str, labels: Mapping[str, str], check: str, severity: Severity
    ) -> bool:
        return (
            Scope(self.monitors).covers(monitor)
            and self.labels.items() <= labels.items()
            and (not self.checks or check in self.checks)
            and SEVERITIES.index(severity) >= SEVERITIES.index(self.minimum_severity)
        )


@dataclass(frozen=True)
class Route:
    """Where one case goes, and the rules that said so."""

    rules: list[int]  # counted from 1
    team: str | None
    destinations: list[str]


class Routes(BaseModel):
    """The whole routes file."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    destinations: dict[Name, AnyDestination] = {}
    routes: list[Rule] = []

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        if TOPIC in self.destinations:
            raise ValueError(f"the name {TOPIC} belongs to the findings topic")
        named = {name for rule in self.routes for name in rule.to} - {TOPIC}
        unknown = named - self.destinations.keys()
        if unknown:
            raise ValueError(
                f"a route leads to {min(unknown)}, which is not among the destinations"
            )
        unused = self.destinations.keys() - named
        if unused:
            name = min(unused)
            raise ValueError(f'no route leads to {name}: add [[routes]] with to = ["{name}"]')
        return self

    @classmethod
    def load(cls, settings: Settings, path: Path | None = None) -> Self:
        """Reads `path`, DRIFTSEAL_ROUTES, or else any routes.toml at home. Raises `BadInput`."""
        path = path or FindingsSettings.load().routes
        if not path:
            path = settings.in_home("routes.toml")
            if not path.exists():
                return cls()
        try:
            return cls.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
        except ValidationError as error:
            causes = [_explain(each["loc"], each["msg"]) for each in error.errors()]
            raise BadInput(f"{path}: {'; '.join(causes)}") from None
        except (OSError, ValueError) as error:
            raise BadInput(f"cannot read the routes in {path}: {error}") from None

    def route(
        self, monitor: str, labels: Mapping[str, str], check: str, severity: Severity
    ) -> Route:
        """Each rule that matches adds its destinations, until one says stop.

        The first to name a team decides it. Without any, the team is the label of that name.
        """
        matched: dict[int, Rule] = {}
        for number, rule in enumerate(self.routes, 1):
            if rule.matches(monitor, labels, check, severity):
                matched[number] = rule
                if rule.stop:
                    break
        teams = [rule.team for rule in matched.values() if rule.team]
        team = teams[0] if teams else labels.get("team")
        names = [TOPIC]
        for rule in matched.values():
            names += rule.to
        return Route(rules=list(matched), team=team, destinations=list(dict.fromkeys(names)))


def _explain(location: tuple[int | str, ...], message: str) -> str:
    """One of pydantic's errors, with positions counted from 1."""
    message = message.removeprefix("Value error, ")
    if not location:
        return message
    steps = [str(step + 1) if isinstance(step, int) else step for step in location]
    return f"{'.'.join(steps)}: {message}"
