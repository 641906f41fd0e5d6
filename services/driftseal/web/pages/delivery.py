"""How each destination fares."""

from fastapi import APIRouter, Request, Response

from driftseal.web.api.monitors import list_destinations
from driftseal.web.context import Site, Who
from driftseal.web.pages.rendering import render

router = APIRouter()


@router.get("/delivery")
def delivery_page(request: Request, site: Site, who: Who) -> Response:
    return render(request, "delivery.html", destinations=list_destinations(site, who))
