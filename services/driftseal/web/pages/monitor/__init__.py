"""A monitor's page. Each of its views has an address."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from driftseal.policy.file import render_policy
from driftseal.web.context import Site, Who
from driftseal.web.pages.monitor import compare, over_time, policy, proposal, traffic
from driftseal.web.pages.monitor.query import MonitorPageQuery
from driftseal.web.pages.monitor.visit import Visit
from driftseal.web.pages.rendering import render

router = APIRouter()

# The last two are slow, so the page's script fetches them afterwards.
_VIEWS: dict[str, Callable[[Visit], dict[str, Any]]] = {
    "time": over_time.values,
    "compare": compare.values,
    "policy": policy.values,
    "traffic": traffic.values,
    "producers": traffic.producer_values,
    "proposal": proposal.values,
}


@router.get("/monitors/{monitor:path}")
def monitor_page(
    request: Request,
    site: Site,
    who: Who,
    monitor: str,
    query: Annotated[MonitorPageQuery, Query()],
) -> Response:
    visit = Visit(site, who, monitor, query)
    if query.view == "file":
        return Response(render_policy(policy.chosen(visit).policy), media_type="text/plain")
    values = _VIEWS[query.view](visit)
    return render(request, f"monitor/{query.view}.html", visit=visit, query=query, **values)
