"""Whether the settings lead to a log, a store, a database and running services."""

import difflib
import os
from collections.abc import Iterator

from driftseal.audit.retention.settings import RetentionSettings
from driftseal.contracts.errors import DriftsealError, NoSuchTopic
from driftseal.contracts.settings import FROM_FILE, PREFIX, Settings
from driftseal.findings.settings import FindingsSettings
from driftseal.gateway.settings import GatewaySettings
from driftseal.infra import broker
from driftseal.infra.evidence import Archive
from driftseal.runtime.health.diagnosis.problem import SetupProblem
from driftseal.runtime.health.settings import HealthSettings
from driftseal.runtime.logs import LogSettings

# By a phrase in the error, since librdkafka gives one code to many causes. The first match counts.
_KAFKA_MENDS = {
    "authoriz": "Give this user the ACLs that docs/operations.md lists.",
    "certificate": (
        "Set ssl.ca.location in DRIFTSEAL_KAFKA_OPTIONS, "
        "and use a host name that the certificate lists."
    ),
    "sasl authentication": (
        "Check sasl.mechanism, sasl.username and sasl.password in DRIFTSEAL_KAFKA_OPTIONS."
    ),
    "refused": (
        "Start the broker, or correct DRIFTSEAL_KAFKA and the address that the broker advertises."
    ),
}
_OTHER_KAFKA_MEND = (
    "Check DRIFTSEAL_KAFKA, and that security.protocol in DRIFTSEAL_KAFKA_OPTIONS "
    "is that of the broker's port."
)


def setting_names() -> list[str]:
    """Every DRIFTSEAL_ variable, without that prefix."""
    groups = (
        Settings,
        FindingsSettings,
        GatewaySettings,
        HealthSettings,
        LogSettings,
        RetentionSettings,
    )
    return [field.upper() for group in groups for field in group.model_fields]


def misspelt_settings() -> Iterator[SetupProblem]:
    """Unknown variables that resemble a setting which is not set."""
    known = setting_names()
    variables = [name for name in os.environ if name.startswith(PREFIX)]
    given = {name.removeprefix(PREFIX).removesuffix(FROM_FILE) for name in variables}
    for name in sorted(given.difference(known)):
        meant = _closest_setting(name, known)
        if meant and meant not in given:
            problem = f"{PREFIX}{name} is not a setting, so it is ignored."
            yield SetupProblem("setting", problem, f"Set {PREFIX}{meant}.")


def _closest_setting(name: str, known: list[str]) -> str | None:
    candidates = difflib.get_close_matches(name, known, n=1, cutoff=0.8)
    candidates += [setting for setting in known if name.startswith(f"{setting}_")]
    return candidates[0] if candidates else None


def never_set_up(settings: Settings) -> SetupProblem | None:
    """A problem if the settings name only a home, and `init` has not run there."""
    if settings.kafka or settings.database or settings.has_trust:
        return None
    mend = "Run `driftseal up` or `driftseal init`, or set DRIFTSEAL_HOME to the services' folder."
    return SetupProblem("home", f"Nothing is set up in {settings.home}.", mend)


def evidence_problems(settings: Settings, published: set[str]) -> Iterator[SetupProblem]:
    """`published` has the monitors that have a policy in the database."""
    try:
        archive = Archive.open(settings)
        archive.partition_count()  # fails on a store that was never set up
        absent = published.difference(archive.monitors())
        if published and not absent:
            archive.newest_policy(min(published))  # a wrong trust file fails on any policy
    except DriftsealError as error:
        yield SetupProblem(
            "evidence",
            f"The evidence cannot be read: {error}.",
            "Use the DRIFTSEAL_STORE and DRIFTSEAL_TRUST that `driftseal init` ran with, "
            "and the store's credentials.",
        )
        return
    if absent:
        yield SetupProblem(
            "evidence",
            f"The database knows {min(absent)}, and the evidence store does not.",
            "Give every service and command the same DRIFTSEAL_STORE.",
        )


def log_problems(settings: Settings) -> Iterator[SetupProblem]:
    """A log that cannot be read, an unsafe topic setting, or a service that reads nothing."""
    try:
        log = broker.connect(settings)
        groups = log.topics.by_reader
        stopped = [name for name in groups if not log.progress(name, groups[name]).readers]
        unsafe = log.unsafe_settings()
    except DriftsealError as error:
        mend = _kafka_mend(error) if settings.kafka else "Run `driftseal init`."
        yield SetupProblem("log", f"The log cannot be read: {error}.", mend)
        return

    for warning in unsafe:
        problem = f"{warning[0].upper()}{warning[1:]}."
        yield SetupProblem("topic", problem, "Change it with kafka-configs.")
    if len(stopped) == len(groups):
        problem = "No service is running, so what is sent waits in the log."
        yield SetupProblem("stopped", problem, "Run `driftseal up`.")
        return
    for name in stopped:
        problem = f"No {name} service is running."
        yield SetupProblem("stopped", problem, f"Run `driftseal serve {name}`.")


def _kafka_mend(error: DriftsealError) -> str:
    if isinstance(error, NoSuchTopic):
        return "Run `driftseal init`, and give every service the same DRIFTSEAL_TOPIC_PREFIX."
    text = str(error).lower()
    for phrase, mend in _KAFKA_MENDS.items():
        if phrase in text:
            return mend
    return _OTHER_KAFKA_MEND


def database_problem(error: DriftsealError) -> SetupProblem:
    return SetupProblem(
        "database",
        f"The database cannot be read: {error}.",
        "Check DRIFTSEAL_DATABASE, and that the server is running and the database exists. "
        "Then run `driftseal init`.",
    )
