"""Templates, and what all pages share. Every value is escaped, except our own charts."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any
from urllib.parse import quote, unquote, urlencode
from uuid import uuid4

from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from pydantic import BaseModel, ValidationError

from driftseal import report
from driftseal.cases.case import Case
from driftseal.contracts import spelling
from driftseal.contracts.names import WHOLE_WINDOW
from driftseal.contracts.time import format_duration
from driftseal.findings.triage import actions, presses
from driftseal.findings.triage.search import check_title
from driftseal.report.axis import RANGES
from driftseal.report.words import lag_in_words, loss_in_words
from driftseal.web.pages.assets import ADDRESSES

_NAMED_PLACES = 6
_NOTICE_COOKIE = "driftseal-notice"
_LOCAL_ADDRESS = re.compile(r"/(?![/\\])[!-~]*")
_MINUTE = timedelta(minutes=1)
_HOUR = timedelta(hours=1)
_DAY = timedelta(days=1)


class Notice(BaseModel):
    """What an action did, shown once on the next page."""

    text: str
    failed: bool = False
    undo: str = ""  # the press that Undo takes back
    saved_note: bool = False  # so the browser may forget its draft


def _relative_time(moment: datetime) -> str:
    """Such as "3 h ago" or "in 2 d"."""
    now = datetime.now(UTC)
    is_past = moment <= now
    distance = abs(now - moment)
    if distance < _MINUTE:
        return "just now" if is_past else "in a moment"
    if distance < _HOUR:
        amount = f"{round(distance / _MINUTE)} min"
    elif distance < 2 * _DAY:
        amount = f"{round(distance / _HOUR)} h"
    else:
        amount = f"{round(distance / _DAY)} d"
    return f"{amount} ago" if is_past else f"in {amount}"


_templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals |= {
    "assets": ADDRESSES,
    "distribution": report.distribution,
    "lag_in_words": lag_in_words,
    "longest_note": actions.LONGEST_NOTE,
    "loss_in_words": loss_in_words,
    "offered": actions.offered,
    "ranges": RANGES,
    "stamp": presses.stamp,
    "state_of": report.state,
    "summary_of": report.summary,
}


def _places(followers: Sequence[Case], lead: Case) -> str:
    """The other monitors of an incident, and the checks and segments of the lead's own."""
    places = []
    for case in followers:
        if case.monitor != lead.monitor:
            places.append(case.monitor)
        elif case.segment == WHOLE_WINDOW:
            places.append(check_title(case.check))
        else:
            places.append(f"{check_title(case.check)} ({case.segment})")
    return spelling.listed(list(dict.fromkeys(places)), _NAMED_PLACES)


def sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:]}."


_templates.filters |= {
    "relative_time": _relative_time,
    "moment": spelling.moment,
    "in_address": lambda moment: f"{moment:%Y-%m-%dT%H:%M:%SZ}",
    "in_field": lambda moment: f"{moment:%Y-%m-%dT%H:%M}",
    "duration": lambda length: format_duration(length // timedelta(microseconds=1)),
    "sentence": sentence,
    "check_title": check_title,
    "offered": actions.offered,
    "places": _places,
    "number": spelling.number,
    "percent": spelling.percent,
    "counted": spelling.counted,
    "whole": "{:,}".format,
}


def render(request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    """The template with these values, and those that every page has."""
    shared = {
        "who": getattr(request.state, "who", None),
        "csrf": getattr(request.state, "csrf", ""),
        "drawing": uuid4().hex,
        "here": here(request),
        "link": partial(link, request),
        "notice": _notice(request),
    }
    html = _templates.get_template(template).render(shared | values)
    response = HTMLResponse(html.encode(errors="replace"), status)
    if _NOTICE_COOKIE in request.cookies:
        response.delete_cookie(_NOTICE_COOKIE)
    return response


def here(request: Request) -> str:
    """The request's own path and query."""
    path = quote(request.scope["path"])
    query = request.scope["query_string"].decode(errors="replace")
    return f"{path}?{query}" if query else path


def local(address: str) -> str:
    """The address if it is within this site, and otherwise the queue's."""
    return address if _LOCAL_ADDRESS.fullmatch(address) else "/"


def go_to(address: str, notice: Notice | None = None) -> RedirectResponse:
    """A redirect within this site. Any other address leads to the queue."""
    response = RedirectResponse(local(address), 303)
    if notice:
        value = quote(notice.model_dump_json())
        response.set_cookie(_NOTICE_COOKIE, value, max_age=30, httponly=True, samesite="strict")
    return response


def link(request: Request, **changes: Any) -> str:
    """The first page of this list, with some parameters changed. Empty ones are left out."""
    dropped = {"cursor", "begun", *changes}
    parameters = [pair for pair in request.query_params.multi_items() if pair[0] not in dropped]
    parameters += changes.items()
    query = urlencode([(name, value) for name, value in parameters if value not in ("", None)])
    path = quote(request.scope["path"])
    return f"{path}?{query}" if query else path


def _notice(request: Request) -> Notice | None:
    try:
        return Notice.model_validate_json(unquote(request.cookies.get(_NOTICE_COOKIE, "")))
    except ValidationError:
        return None
