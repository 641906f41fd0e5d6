"""The stylesheet, script and icon. The sign-in page needs them, so they lie under its path."""

from pathlib import Path

from fastapi import APIRouter, Response

from driftseal import report
from driftseal.contracts.canonical import sha256
from driftseal.contracts.errors import NotFound
from driftseal.web.guard import SIGN_IN

router = APIRouter()

_STATIC = Path(__file__).with_name("static")
_STYLESHEETS = (report.STYLESHEET, _STATIC / "app.css", _STATIC / "monitor.css")
_STYLESHEET = b"\n".join(path.read_bytes() for path in _STYLESHEETS)
_SCRIPTS = ("app.js", "drafts.js", "lanes.js", "queue.js")
_SCRIPT = b"\n".join((_STATIC / name).read_bytes() for name in _SCRIPTS)
_ASSETS = {
    "app.css": ("text/css", _STYLESHEET),
    "app.js": ("text/javascript", _SCRIPT),
    "icon.svg": ("image/svg+xml", (_STATIC / "icon.svg").read_bytes()),
}
# Each address changes with its content, so browsers may cache it for good.
ADDRESSES = {
    name: f"{SIGN_IN}/assets/{name}?{sha256(data)[:8]}" for name, (_, data) in _ASSETS.items()
}


@router.get(SIGN_IN + "/assets/{name}")
async def asset(name: str) -> Response:
    if name not in _ASSETS:
        raise NotFound("there is no such file")
    kind, data = _ASSETS[name]
    return Response(data, headers={"cache-control": "max-age=31536000, immutable"}, media_type=kind)
