"""How long things are kept. Whatever has no period is kept for ever."""

import os
from datetime import datetime
from typing import NamedTuple

from pydantic import Field, ValidationInfo, field_validator

from driftseal.contracts.settings import FROM_FILE, PREFIX, EnvironmentSettings
from driftseal.contracts.time import DAY, SECOND, Duration, to_datetime, to_instant


class Cutoffs(NamedTuple):
    """What is from before these moments may go."""

    rows: datetime | None
    windows: datetime | None
    history: datetime | None


class RetentionSettings(EnvironmentSettings):
    retain_rows: Duration | None = None
    retain_windows: Duration | None = None
    retain_history: Duration | None = None
    retain_every: Duration = Field(default="6h")  # type: ignore[assignment]

    @field_validator("*", mode="before")
    @classmethod
    def _has_a_unit(cls, given: object) -> object:
        if isinstance(given, str) and given.strip().isdigit():
            raise ValueError(f'{given!r} needs a unit, such as "{given.strip()}d" for days')
        return given

    @field_validator("retain_rows", "retain_windows", "retain_history")
    @classmethod
    def _is_long_enough(cls, period: int | None, info: ValidationInfo) -> int | None:
        if period is None:
            return None
        if period < DAY:
            raise ValueError('it must be at least "1d" ("6m" is six minutes, "6mo" six months)')
        for name, shorter in info.data.items():  # the periods above this one
            if shorter and period < shorter:
                raise ValueError(f"it must be at least as long as {PREFIX}{name.upper()}")
        return period

    @field_validator("retain_every")
    @classmethod
    def _leaves_a_pause(cls, pause: int) -> int:
        if pause < 60 * SECOND:
            raise ValueError('it must be at least "1m"')
        return pause

    @property
    def deletes_evidence(self) -> bool:
        return bool(self.retain_rows or self.retain_windows)

    @property
    def is_on(self) -> bool:
        return self.deletes_evidence or bool(self.retain_history)

    def cutoffs(self, now: datetime) -> Cutoffs:
        def ago(period: int | None) -> datetime | None:
            return to_datetime(max(0, to_instant(now) - period)) if period else None

        return Cutoffs(
            rows=ago(self.retain_rows or self.retain_windows),
            windows=ago(self.retain_windows),
            history=ago(self.retain_history),
        )


def unknown_variables() -> list[str]:
    """Those that are named like retention's settings, and are none of them."""
    known = {f"{PREFIX}{field.upper()}" for field in RetentionSettings.model_fields}
    alike = [name for name in os.environ if name.startswith(f"{PREFIX}RETAIN")]
    return sorted(name for name in alike if name.removesuffix(FROM_FILE) not in known)
