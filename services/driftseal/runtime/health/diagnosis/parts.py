"""Whether the settings lead to a log, a store, a database and running services."""

import difflib
import os
from collections.abc import Iterator

from driftseal.contracts.errors import DriftsealError
from driftseal.contracts.settings import FROM_FILE, PREFIX, Settings
from driftseal.findings.settings import FindingsSettings
from driftseal.gateway.settings import GatewaySettings
from driftseal.infra import broker
from driftseal.infra.evidence import Archive
from driftseal.infra.evidence.keys import trust_path
from driftseal.runtime.health.diagnosis.problem import SetupProblem
from driftseal.runtime.health.settings import HealthSettings
from driftseal.runtime.logs import LogSettings

_LOG_MENDS = {  # by what librdkafka says
    "no topic": "Run `driftseal init`, and give every service the same DRIFTSEAL_TOPIC_PREFIX.",
    "authoriz": "Give this user the ACLs that docs/operations.md lists.",
    "certificate": "Set ssl.ca.location in DRIFTSEAL_KAFKA_OPTIONS, and use a host name that the certificate lists.",
    "sasl authentication": "Check sasl.mechanism, sasl.username and sasl.password in DRIFTSEAL_KAFKA_OPTIONS.",
    "refused": "Start the broker, or correct DRIFTSEAL_KAFKA and the address that the broker advertises.",
    "": "Check DRIFTSEAL_KAFKA, and that security.protocol in DRIFTSEAL_KAFKA_OPTIONS is that of the broker's port.",
}


def setting_names() -> list[str]:
    groups = Settings, FindingsSettings, GatewaySettings, HealthSettings, LogSettings
    return [field.upper() for group in groups for field in group.model_fields]


def misspelt_settings() -> Iterator[SetupProblem]:
    known = setting_names()
    given = {
        name.removeprefix(PREFIX).removesuffix(FROM_FILE)
        for name in os.environ
        if name.startswith(PREFIX)
    }
    for name in sorted(given.difference(known)):
        alike = difflib.get_close_matches(name, known, 1, 0.8) or [
            k for k in known if name.startswith(f"{k}_")
        ]
        if alike and alike[0] not in given:
            yield SetupProblem(
                "setting",
                f"{PREFIX}{name} is not a setting, so it is ignored.",
                f"Set {PREFIX}{alike[0]}.",
            )


def never_set_up(settings: Settings) -> SetupProblem | None:
    if settings.kafka or settings.database or trust_path(settings).exists():
        return None
    mend = "Run `driftseal up` or `driftseal init`, or set DRIFTSEAL_HOME to the services' folder."
    return SetupProblem("home", f"Nothing is set up in {settings.home}.", mend)


def evidence_problems(settings: Settings, published: set[str]) -> Iterator[SetupProblem]:
    try:
        archive = Archive.open(settings)
        archive.partition_count()
        absent = published.difference(archive.monitors())
        if published and not absent:
            archive.newest_policy(min(published))  # a wrong trust file fails on any policy
    except DriftsealError as error:
        mend = "Use the DRIFTSEAL_STORE and DRIFTSEAL_TRUST that `driftseal init` ran with, and the store's credentials."
        yield SetupProblem("evidence", f"The evidence cannot be read: {error}.", mend)
        return
    if absent:
        problem = f"The database knows {min(absent)}, and the evidence store does not."
        yield SetupProblem(
            "evidence", problem, "Give every service and command the same DRIFTSEAL_STORE."
        )


def log_problems(settings: Settings) -> Iterator[SetupProblem]:
    try:
        log = broker.connect(settings)
        idle = [
            name
            for name, topics in log.topics.by_reader.items()
            if not log.progress(name, topics).readers
        ]
        unsafe = log.unsafe_settings()
    except DriftsealError as error:
        mends = (mend for sign, mend in _LOG_MENDS.items() if sign in str(error).lower())
        yield SetupProblem(
            "log",
            f"The log cannot be read: {error}.",
            next(mends) if settings.kafka else "Run `driftseal init`.",
        )
        return
    for problem in unsafe:
        yield SetupProblem(
            "topic", f"{problem[0].upper()}{problem[1:]}.", "Change it with kafka-configs."
        )
    if len(idle) == len(log.topics.by_reader):
        yield SetupProblem(
            "stopped",
            "No service is running, so what is sent waits in the log.",
            "Run `driftseal up`.",
        )
    else:
        yield from (
            SetupProblem(
                "stopped", f"No {name} service is running.", f"Run `driftseal serve {name}`."
            )
            for name in idle
        )


def database_problem(error: DriftsealError) -> SetupProblem:
    mend = "Check DRIFTSEAL_DATABASE, and that the server is running and the database exists. Then run `driftseal init`."
    return SetupProblem("database", f"The database cannot be read: {error}.", mend)
