"""How services log: one JSON object a line, or plain text on a terminal, with secrets redacted."""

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

LogFormat = Literal["json", "text"]

_OUR_VARIABLES = ("DRIFTSEAL_", "AWS_", "PG")
_SECRET_NAME = re.compile("password|secret|token|key.pem", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^\s]+)@")
_SHORTEST_SECRET = 6  # a shorter one would be redacted inside common words, which gives it away


def _default_format() -> LogFormat:
    return "text" if sys.stderr.isatty() else "json"


class LogSettings(EnvironmentSettings):
    log_format: LogFormat = Field(default_factory=_default_format)
    log_level: Literal["debug", "info", "warning", "error"] | None = None


def start_logging(level: int = logging.INFO) -> None:
    """Logs to standard error. DRIFTSEAL_LOG_LEVEL overrides `level`; libraries only warn."""
    options = LogSettings.load()
    secrets = {secret for secret in _secrets(Settings.load()) if len(secret) >= _SHORTEST_SECRET}
    handler = logging.StreamHandler()
    handler.setFormatter(_RedactingFormatter(options.log_format, secrets))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.captureWarnings(True)
    own_level = options.log_level.upper() if options.log_level else level
    logging.getLogger("driftseal").setLevel(own_level)


class _RedactingFormatter(logging.Formatter):
    def __init__(self, log_format: LogFormat, secrets: set[str]) -> None:
        super().__init__()
        self._log_format = log_format
        self._secrets = sorted(secrets, key=len, reverse=True)  # one may contain another

    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "service": record.threadName or "",
            "logger": record.name,
            "message": self._redacted(record.getMessage()),
        }
        if record.exc_info:
            fields["exception"] = self._redacted(self.formatException(record.exc_info))
        if self._log_format == "json":
            return json.dumps(fields)
        lines = ["{time} {level} {service}: {message}".format(**fields)]
        lines += fields.get("exception", "").splitlines()
        return "\n  ".join(map(printable, lines))

    def _redacted(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[secret]")
        return text


def _secrets(settings: Settings) -> Iterator[str]:
    variables = {name: os.environ[name] for name in os.environ if name.startswith(_OUR_VARIABLES)}
    for options in (variables, settings.kafka_options, settings.store_options):
        for name, value in options.items():
            if _SECRET_NAME.search(name) and not name.endswith("_FILE"):
                yield str(value)
    for url in filter(None, (settings.database, settings.schema_registry)):
        for password in _URL_PASSWORD.findall(url.get_secret_value()):
            yield password
            yield unquote(password)
