"""Where the log, store, database and keys are. By default, all are in one folder."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from driftseal.contracts.errors import BadInput

PREFIX = "DRIFTSEAL_"
TRUST_FILE = "trust.json"
FROM_FILE = "_FILE"


class _VariablesAndFiles(EnvSettingsSource):
    """DRIFTSEAL_X_FILE names a file that holds the value of DRIFTSEAL_X."""

    def _load_env_vars(self) -> Mapping[str, str | None]:
        values = dict(super()._load_env_vars())
        for field in self.settings_cls.model_fields:
            name = f"{PREFIX}{field.upper()}"
            if not os.environ.get(name + FROM_FILE):
                continue
            if name.lower() in values:
                raise BadInput(f"set {name} or {name}{FROM_FILE}, not both")
            values[name.lower()] = _read_file_named_by(name + FROM_FILE)
        return values


def _read_file_named_by(variable: str) -> str:
    file = f"the file that {variable} names"
    try:
        value = Path(os.environ[variable]).read_text(encoding="utf-8-sig").strip()
    except OSError as error:
        raise BadInput(f"cannot read {file}: {error.strerror}") from None
    except ValueError:
        raise BadInput(f"cannot read {file}: it is not UTF-8 text") from None
    if not value:  # or the embedded default would stand in unnoticed
        raise BadInput(f"{file} is empty")
    return value


class EnvironmentSettings(BaseSettings):
    """A group of DRIFTSEAL_* variables."""

    model_config = SettingsConfigDict(
        env_prefix=PREFIX,
        env_ignore_empty=True,
        extra="ignore",
        frozen=True,
        hide_input_in_errors=True,
    )

    @classmethod
    def settings_customise_sources(
        cls, settings_cls: type[BaseSettings], *_: Any, **sources: Any
    ) -> tuple[Any, ...]:
        return sources["init_settings"], _VariablesAndFiles(settings_cls)

    @classmethod
    def load(cls) -> Self:
        """Reads the environment. Raises `BadInput`, which names each wrong variable."""
        try:
            return cls()
        except ValidationError as error:
            causes = []
            for problem in error.errors():
                field = str(problem["loc"][0]) if problem["loc"] else ""
                message = problem["msg"].removeprefix("Value error, ")
                causes.append(f"{PREFIX}{field.upper()}: {message}")
            raise BadInput("; ".join(causes)) from None
        except SettingsError as error:
            raise BadInput(f"a {PREFIX} variable is not valid JSON: {error}") from None


class Settings(EnvironmentSettings):
    """The variables that every service, command and producer shares."""

    home: Path = Field(default_factory=lambda: Path.home() / ".driftseal")
    kafka: str | None = None
    kafka_options: dict[str, str | int | bool] = Field(default={}, repr=False)
    topic_prefix: str = Field(default="driftseal", pattern=r"^[A-Za-z0-9._-]{1,200}$")
    schema_registry: SecretStr | None = None
    database: SecretStr | None = None
    store: str | None = None
    store_options: dict[str, str | bool] = Field(default={}, repr=False)
    trust: Path | None = None
    policy_key: str | None = None
    assembler_key: str | None = None
    evaluator_key: str | None = None
    retention_key: str | None = None

    @field_validator("database", "schema_registry")
    @classmethod
    def _has_one_at_sign(cls, url: SecretStr | None) -> SecretStr | None:
        """With a second @, part of the password is taken for the host, and shows in errors."""
        if url is None:
            return None
        address, _, _ = url.get_secret_value().partition("?")
        if address.count("@") > 1:
            raise ValueError("write each @ in the user's name or password as %40")
        return url

    @property
    def uses_object_store(self) -> bool:
        return "://" in (self.store or "")

    @property
    def has_trust(self) -> bool:
        """Whether there are public keys to verify with. Asking makes no folder."""
        try:
            return (self.trust or self.home.expanduser() / TRUST_FILE).exists()
        except OSError:  # a server may not be allowed into that folder
            return False

    def in_home(self, name: str) -> Path:
        """A path in the home folder, which is made if it is absent."""
        home = self.home.expanduser().absolute()
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        return home / name
