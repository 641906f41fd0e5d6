"""Where the log, store, database and keys are. Without any DRIFTSEAL_* variable, all live in one folder."""

from pathlib import Path
from typing import Self

from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from driftseal.contracts.errors import BadInput


class EnvironmentSettings(BaseSettings):
    """A group of DRIFTSEAL_* variables."""

    model_config = SettingsConfigDict(env_prefix="DRIFTSEAL_", env_ignore_empty=True, extra="ignore", frozen=True)

    @classmethod
    def load(cls) -> Self:
        try:
            return cls()
        except ValidationError as error:
            causes = (f"DRIFTSEAL_{str(e['loc'][0]).upper()}: {e['msg']}" for e in error.errors())
            raise BadInput("; ".join(causes)) from None
        except SettingsError as error:
            raise BadInput(f"a DRIFTSEAL_ variable is not valid JSON: {error}") from None


class Settings(EnvironmentSettings):
    home: Path = Field(default_factory=lambda: Path.home() / ".driftseal")
    kafka: str | None = None
    kafka_options: dict[str, str] = Field(default={}, repr=False)
    topic_prefix: str = Field(default="driftseal", pattern=r"^[A-Za-z0-9._-]{1,200}$")
    database: SecretStr | None = None
    store: str | None = None
    trust: Path | None = None
    policy_key: str | None = None
    assembler_key: str | None = None
    evaluator_key: str | None = None

    def in_home(self, name: str) -> Path:
        home = self.home.expanduser().absolute()
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        return home / name
