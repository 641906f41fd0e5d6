"""The web app: pages rendered on the server, with one stylesheet and one small script."""

from fastapi import APIRouter

from driftseal.web.pages import (
    actions,
    assets,
    case,
    delivery,
    fleet,
    monitor,
    queue,
    sign_in,
    window,
)
from driftseal.web.pages.sign_in import refusal

__all__ = ["refusal", "router"]

PARTS = queue, actions, case, fleet, monitor, window, delivery, sign_in, assets

router = APIRouter()
for part in PARTS:
    router.include_router(part.router)
