"""Which rows may pass, and why each of the others may not."""

import re
from contextlib import suppress
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from driftseal.contracts import limits
from driftseal.contracts.canonical import sha256
from driftseal.contracts.errors import BadInput
from driftseal.contracts.names import INVALID
from driftseal.contracts.time import NEVER, YEAR_1900, format_duration, now
from driftseal.contracts.window_policy import WindowPolicy
from driftseal.gateway.body import UnreadableLine
from driftseal.gateway.estimate import rows_in_value
from driftseal.gateway.limits import QUOTED_CHARACTERS
from driftseal.gateway.policies import IngestPolicy
from driftseal.gateway.shapes import Refusal, Row
from driftseal.rows.repeats import NUMBER_DIGITS
from driftseal.rows.times import as_instant, as_times

_FIELDS = frozenset(Row.__annotations__)
# Checked by hand, because pydantic would copy each row's features, at the cost of parsing them.
_STRICT_TYPES = (
    ("features", dict, "an object"),
    ("abstained", bool, "true or false"),
    ("error", bool, "true or false"),
)
_PLACE_DIGITS = 5  # of an id that is made from a row's place in its request
_LEAST_LIKENESS = 0.75  # of a misspelt name to a field's
_DAY_AND_MONTH = re.compile(r"(?<![\d/-])\d\d?[-/ ]\d\d?[-/ ]\d")
_UNWRAP = "send the array of rows itself as the body, with nothing around it"

# By place in the request. Each row has an id, and a time in microseconds or None.
Admitted = dict[int, dict[str, Any]]


def id_prefix(key: str) -> str:
    """The start of the ids of a request's rows, the same for each retry."""
    return sha256(key.encode(errors="replace"))[:24] + "-"


class Untimely(BadInput):
    """No window would take a row of this time."""

    def __init__(self, problem: str, instant: int) -> None:
        super().__init__(f"time: {problem}")
        self.instant = instant


def admit(
    rows: list[Any], policy: IngestPolicy, idempotency_key: str | None, first: int | None = None
) -> tuple[Admitted, list[Refusal]]:
    """`first` is the number of the first row, if they are numbered.

    A numbered row whose only fault is its time is both refused and admitted. The assembler then
    counts it by that reason, where a gap would make every window since that time INCOMPLETE.
    """
    prefix = id_prefix(idempotency_key) if idempotency_key else None
    digits = _PLACE_DIGITS if first is None else NUMBER_DIGITS
    event_time = TimeReader(policy.rules).read
    admitted = {}
    refused = []
    for place, row in enumerate(rows):
        if row is None and first is not None:
            continue
        try:
            _check_shape(row, policy)
            given_id = row.get("id")
            if given_id is None and prefix:
                row["id"] = prefix + str((first or 0) + place).zfill(digits)
            else:
                row["id"] = _id(given_id)
            row["time"] = event_time(row.get("time"))
            admitted[place] = row
        except BadInput as error:
            refused.append(Refusal(row=place, cause=str(error)))
            if isinstance(error, Untimely) and first is not None:
                admitted[place] = row | {"time": error.instant}
    return admitted, refused


def refused_count(rows: list[Any], refused: list[Refusal]) -> int:
    """How many responses the refusals cost. One refused "row" may be a whole batch."""
    count = 0
    for refusal in refused:
        row = rows[refusal.row]
        count += rows_in_value(row.text if isinstance(row, UnreadableLine) else row)
    return min(count, limits.REFUSED_ROWS)


def _check_shape(row: Any, policy: IngestPolicy) -> None:
    if not isinstance(row, dict):
        if isinstance(row, UnreadableLine):
            raise BadInput(row.cause)
        raise BadInput("a row must be a JSON object")
    if not _FIELDS.issuperset(row):
        name = min(row.keys() - _FIELDS)
        advice = _advice_on_key(name, row, policy)
        raise BadInput(f"{name[:QUOTED_CHARACTERS]!r} is not a field: {advice}")
    for name, kind, description in _STRICT_TYPES:
        if name in row and not isinstance(row[name], kind) and row[name] is not None:
            raise BadInput(f"{name}: it must be {description}")


def _advice_on_key(name: str, row: dict[str, Any], policy: IngestPolicy) -> str:
    if policy.features.given_by(name):
        return 'features go inside "features"'
    field = _nearest_field(name[:QUOTED_CHARACTERS])
    if field:
        return f'did you mean "{field}"?'
    if "features" not in row and _is_batch(row[name]):
        return _UNWRAP
    return f"leave it out, or use one of {', '.join(Row.__annotations__)}"


@lru_cache(maxsize=256)  # a request repeats its mistake in every row
def _nearest_field(name: str) -> str | None:
    matches = get_close_matches(name.lower(), _FIELDS, n=1, cutoff=_LEAST_LIKENESS)
    return matches[0] if matches else None


def _is_batch(value: Any) -> bool:
    match value:
        case [dict(first), *_]:
            return not _FIELDS.isdisjoint(first)
    return False


def _id(given: Any) -> str:
    if given is None:
        raise BadInput(
            "id: give each row an id, or the request an Idempotency-Key header, "
            "so a retry counts once"
        )
    text = str(given) if type(given) is int else given
    if isinstance(text, str):
        has_usable_length = 0 < len(text.encode()) <= limits.TEXT_BYTES
        if has_usable_length and "\0" not in text and text != INVALID:
            return text
    raise BadInput(
        f"id: it must be a whole number, or text of 1 to {limits.TEXT_BYTES} bytes with no NUL"
    )


class TimeReader:
    """Reads the times of one request, and refuses those that no window would take."""

    def __init__(self, rules: WindowPolicy) -> None:
        clock = now()
        self._rules = rules
        self._latest = clock + rules.maximum_future
        self._earliest = NEVER
        if rules.clock == "wall":
            self._earliest = clock - rules.length - rules.grace - rules.late_limit

    def read(self, given: Any) -> int | None:
        """Microseconds since 1970, or None for a row that may go without. Raises `BadInput`."""
        if given is None:
            if self._rules.clock == "event":
                raise BadInput('time: the policy has clock = "event", so each row needs one')
            return None
        try:
            instant = as_instant(given)
        except BadInput:
            raise BadInput(f"time: {_why_unreadable(given)}") from None
        if instant > self._latest:
            allowed = format_duration(self._rules.maximum_future)
            raise Untimely(f"it is more than {allowed} in the future", instant)
        if instant < self._earliest:
            allowed = format_duration(self._rules.late_limit)
            raise Untimely(f"its window closed more than {allowed} ago", instant)
        if instant < YEAR_1900:
            raise Untimely("it is before 1900", instant)
        return instant


def _why_unreadable(given: Any) -> str:
    if type(given) in (int, float):
        return "the number is no time since 1970, and no date such as 20260304"
    if not isinstance(given, str):
        return "it must be text or a number"
    quoted = repr(given[:QUOTED_CHARACTERS])
    if _DAY_AND_MONTH.search(given):
        with suppress(BadInput):  # if an order makes it readable, only the order was missing
            as_times([given], "time", day_first=True)
            return (
                f"{quoted} is ambiguous, since its day or its month could be first: "
                "write the year first, as in 2026-03-04"
            )
    return f"{quoted} is not a date that can be read: write it like 2026-03-04T10:00:00Z"
