"""What a request's handler can ask for."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated

from fastapi import Depends, Path, Request
from pydantic import AfterValidator, AwareDatetime, Field

from driftseal.findings.settings import FindingsSettings
from driftseal.infra.access import Principal
from driftseal.infra.database import Database
from driftseal.infra.evidence import Archive

LARGEST_ID = 2**53  # beyond it, a JSON number is not exact


@dataclass(frozen=True)
class Installation:
    database: Database
    archive: Archive
    settings: FindingsSettings


async def _installation(request: Request) -> Installation:
    site: Installation = request.app.state.site
    return site


async def _principal(request: Request) -> Principal:
    who: Principal = request.state.who
    return who


Site = Annotated[Installation, Depends(_installation)]
Who = Annotated[Principal, Depends(_principal)]
Moment = Annotated[
    AwareDatetime,
    Field(gt=datetime(1900, 1, 1, tzinfo=UTC), lt=datetime(9000, 1, 1, tzinfo=UTC)),
    AfterValidator(lambda moment: moment.astimezone(UTC)),
]
Id = Annotated[int, Path(ge=0, le=LARGEST_ID)]
