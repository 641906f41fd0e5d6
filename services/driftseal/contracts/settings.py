"""Where the log, store, database and keys are. Without any DRIFTSEAL_* variable, all live in one folder."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from driftseal.contracts.errors import BadInput

PREFIX, FROM_FILE = "DRIFTSEAL_", "_FILE"


class _VariablesAndFiles(EnvSettingsSource):
    """DRIFTSEAL_X_FILE names a file that holds the value of DRIFTSEAL_X."""

    def _load_env_vars(self) -> Mapping[str, str | None]:
        values = dict(super()._load_env_vars())
        for name in (f"{PREFIX}{field.upper()}" for field in self.settings_cls.model_fields):
            if path := os.environ.get(name + FROM_FILE):
                if name.lower() in values:
                    raise BadInput(f"set {name} or {name}{FROM_FILE}, not both")
                try:
                    values[name.lower()] = Path(path).read_text(encoding="utf-8-sig").strip()
                except (OSError, ValueError) as error:
                    cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
                    raise BadInput(
                        f"cannot read the file that {name}{FROM_FILE} names: {cause}"
                    ) from None
                if not values[name.lower()]:  # or the embedded default would stand in unnoticed
                    raise BadInput(f"the file that {name}{FROM_FILE} names is empty")
        return values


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
        try:
            return cls()
        except ValidationError as error:
            causes = (
                f"{PREFIX}{'.'.join(map(str, e['loc'][:1])).upper()}: {e['msg']}"
                for e in error.errors()
            )
            raise BadInput("; ".join(causes)) from None
        except SettingsError as error:
            raise BadInput(f"a {PREFIX} variable is not valid JSON: {error}") from None


class Settings(EnvironmentSettings):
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

    @field_validator("database", "schema_registry")
    @classmethod
    def _password_ends_once(cls, url: SecretStr | None) -> SecretStr | None:
        """Otherwise part of the password is taken for the host, and shows in errors."""
        if url and url.get_secret_value().partition("?")[0].count("@") > 1:
            raise ValueError("write each @ in the user's name or password as %40")
        return url

    @property
    def uses_object_store(self) -> bool:
        return "://" in (self.store or "")

    def in_home(self, name: str) -> Path:
        home = self.home.expanduser().absolute()
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        return home / name
