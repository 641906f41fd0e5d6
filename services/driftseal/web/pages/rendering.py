"""Templates, and what all pages share. Every value is escaped unless it is one of our own charts."""

import re
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote, unquote, urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from pydantic import BaseModel, ValidationError

from driftseal import report
from driftseal.contracts import spelling
from driftseal.report.words import loss_in_words
from driftseal.web.pages.assets import ADDRESSES

_NOTICE = "driftseal-notice"
_LOCAL = re.compile(r"/(?![/\\])[!-~]*")
_UNITS = (("d", 86_400), ("h", 3_600), ("min", 60))
_TITLES = {"overdue": "Overdue result", "evidence": "Bad signature", "policy": "No policy"}


class Notice(BaseModel):
    """What an action did, shown once on the next page."""

    text: str
    failed: bool = False
    undo: str = ""
    cases: list[int] = []


def _distance(moment: datetime) -> str:
    seconds = (datetime.now(UTC) - moment).total_seconds()
    # Under two days, hours say more.
    sizes = (
        (unit, size) for unit, size in _UNITS if abs(seconds) >= size * (2 if unit == "d" else 1)
    )
    if not (found := next(sizes, None)):
        return "just now" if seconds >= 0 else "in a moment"
    amount = f"{round(abs(seconds) / found[1])} {found[0]}"
    return f"{amount} ago" if seconds > 0 else f"in {amount}"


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
    "loss_in_words": loss_in_words,
}
_templates.filters |= {
    "distance": _distance,
    "moment": lambda moment: f"{moment:%Y-%m-%d %H:%M}",
    "check_title": lambda check: _TITLES.get(check) or report.check_title(check),
    "number": spelling.number,
    "percent": spelling.percent,
    "counted": spelling.counted,
    "whole": "{:,}".format,
}


def render(request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    def link(**changes: Any) -> str:
        """This page, from its start, with some parameters changed. Empty ones are left out."""
        kept = [
            (k, v)
            for k, v in request.query_params.multi_items()
            if k not in changes and k != "cursor"
        ]
        return f"{request.url.path}?{urlencode([(k, v) for k, v in [*kept, *changes.items()] if v])}".rstrip(
            "?"
        )

    shared = {
        "who": getattr(request.state, "who", None),
        "csrf": getattr(request.state, "csrf", ""),
    }
    shared |= {"here": here(request), "link": link, "notice": _notice(request)}
    response = HTMLResponse(
        _templates.get_template(template).render(shared | values).encode(errors="replace"), status
    )
    if _NOTICE in request.cookies:
        response.delete_cookie(_NOTICE)
    return response


def here(request: Request) -> str:
    query = request.scope["query_string"].decode(errors="replace")
    return quote(request.scope["path"]) + (f"?{query}" if query else "")


def go_to(address: str, notice: Notice | None = None) -> RedirectResponse:
    """Never to another site."""
    response = RedirectResponse(address if _LOCAL.fullmatch(address) else "/", 303)
    if notice:
        response.set_cookie(
            _NOTICE, quote(notice.model_dump_json()), max_age=30, httponly=True, samesite="strict"
        )
    return response


def _notice(request: Request) -> Notice | None:
    try:
        return Notice.model_validate_json(unquote(request.cookies.get(_NOTICE, "")))
    except ValidationError:
        return None
