"""Which rows may pass, and why each of the others may not."""

from collections.abc import Callable
from typing import Any

from driftseal.contracts import limits
from driftseal.contracts.canonical import sha256
from driftseal.contracts.errors import BadInput
from driftseal.contracts.names import INVALID
from driftseal.contracts.time import YEAR_1900, format_duration, now
from driftseal.contracts.window_policy import WindowPolicy
from driftseal.gateway.shapes import Refusal, Row
from driftseal.rows.times import as_instant

_FIELDS = frozenset(Row.__annotations__)
# Checked by hand, because pydantic would copy each row's features, which costs as much as parsing them.
_STRICT = (
    ("features", dict, "an object"),
    ("abstained", bool, "true or false"),
    ("error", bool, "true or false"),
)

Admitted = dict[
    int, dict[str, Any]
]  # by place in the request; each has an id, and a time in microseconds or None


def numbered_ids(key: str) -> str:
    """The start of the ids of a request's rows, the same for each retry."""
    return sha256(key.encode(errors="replace"))[:24] + "-"


def admit(
    rows: list[Any], rules: WindowPolicy, idempotency_key: str | None
) -> tuple[Admitted, list[Refusal]]:
    prefix, event_time = (
        idempotency_key and numbered_ids(idempotency_key),
        time_reader(rules, now()),
    )
    admitted, refused = {}, []
    for at, given in enumerate(rows):
        try:
            row = admitted[at] = _shaped(given)
            row["id"] = _id(row.get("id"), prefix, at)
            row["time"] = event_time(row.get("time"))
        except BadInput as error:
            admitted.pop(at, None)
            refused.append(Refusal(row=at, cause=str(error)))
    return admitted, refused


def _shaped(row: Any) -> dict[str, Any]:
    if not isinstance(row, dict):
        raise BadInput(str(row) if isinstance(row, BadInput) else "a row must be a JSON object")
    if not _FIELDS.issuperset(row):
        raise BadInput(
            f'{min(row.keys() - _FIELDS)[:60]!r} is not a field: features go inside "features"'
        )
    for name, kind, spelt in _STRICT:
        if name in row and not isinstance(row[name], kind) and row[name] is not None:
            raise BadInput(f"{name}: it must be {spelt}")
    return row


def _id(given: Any, prefix: str | None, at: int) -> str:
    if given is None:
        if not prefix:
            raise BadInput(
                "id: give each row an id, or the request an Idempotency-Key header, so a retry counts once"
            )
        return f"{prefix}{at:05}"
    text = str(given) if type(given) is int else given
    if (
        not (isinstance(text, str) and 0 < len(text.encode()) <= limits.TEXT_BYTES)
        or "\0" in text
        or text == INVALID
    ):
        raise BadInput(
            f"id: it must be a whole number, or text of 1 to {limits.TEXT_BYTES} bytes with no NUL"
        )
    return text


def time_reader(rules: WindowPolicy, clock: int) -> Callable[[Any], int | None]:
    latest = clock + rules.maximum_future
    earliest = (
        clock - rules.length - rules.grace - rules.late_limit if rules.clock == "wall" else None
    )

    def event_time(given: Any) -> int | None:
        if given is None:
            if rules.clock == "event":
                raise BadInput('time: the policy has clock = "event", so each row needs one')
            return None
        instant = as_instant(given)
        if instant > latest:
            raise BadInput(
                f"time: it is more than {format_duration(rules.maximum_future)} in the future"
            )
        if earliest is not None and instant < earliest:
            raise BadInput(
                f"time: its window closed more than {format_duration(rules.late_limit)} ago"
            )
        if instant < YEAR_1900:
            raise BadInput("time: it is before 1900")
        return instant

    return event_time
