"""How services log: one JSON object a line, or plain lines on a terminal. Secrets are blanked in both."""

import json
import logging
import os
import re
import sys
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Literal
from urllib.parse import unquote

from pydantic import Field

from driftseal.contracts.settings import EnvironmentSettings, Settings
from driftseal.contracts.spelling import printable

_SECRET_NAME = re.compile("password|secret|token|key.pem", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^\s]+)@")
_SHORTEST_SECRET = 6  # blanking a shorter one would give it away, by the words that it breaks


class LogSettings(EnvironmentSettings):
    log_format: Literal["json", "text"] = Field(
        default_factory=lambda: "text" if sys.stderr.isatty() else "json"
    )
    log_level: Literal["debug", "info", "warning", "error"] | None = None


class _Lines(logging.Formatter):
    def __init__(self, as_json: bool, secrets: set[str]) -> None:
        super().__init__()
        self._as_json, self._secrets = as_json, sorted(secrets, key=len, reverse=True)

    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "service": record.threadName or "",
            "logger": record.name,
            "message": self._blanked(record.getMessage()),
        }
        trace = self._blanked(self.formatException(record.exc_info)) if record.exc_info else ""
        if self._as_json:
            return json.dumps(fields | {"exception": trace} if trace else fields)
        line = "{time} {level} {service}: {message}".format(**fields)
        return "\n  ".join(map(printable, [line, *trace.splitlines()]))

    def _blanked(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[secret]")
        return text


def _secrets(settings: Settings) -> Iterator[str]:
    variables = {
        name: value
        for name, value in os.environ.items()
        if name.startswith(("DRIFTSEAL_", "AWS_", "PG"))
    }
    for options in (variables, settings.kafka_options, settings.store_options):
        yield from (
            str(value)
            for name, value in options.items()
            if _SECRET_NAME.search(name) and name[-5:] != "_FILE"
        )
    for url in filter(None, (settings.database, settings.schema_registry)):
        for password in _URL_PASSWORD.findall(url.get_secret_value()):
            yield from (password, unquote(password))


def start_logging(level: int = logging.INFO) -> None:
    options, handler = LogSettings.load(), logging.StreamHandler()
    secrets = {secret for secret in _secrets(Settings.load()) if len(secret) >= _SHORTEST_SECRET}
    handler.setFormatter(_Lines(options.log_format == "json", secrets))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.captureWarnings(True)
    logging.getLogger("driftseal").setLevel(
        options.log_level.upper() if options.log_level else level
    )
