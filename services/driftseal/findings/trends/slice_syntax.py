"""Reads a slice as a person types it, or as an alert words it."""

import math
import re

from driftseal.checks.slice import Slice, Term, slice_in_words
from driftseal.contracts.errors import BadInput
from driftseal.contracts.names import INVALID, MISSING
from driftseal.contracts.spelling import category, shortened
from driftseal.policy import Policy
from driftseal.rows import layout

LONGEST_SLICE = 600  # in characters

_RESERVED = {category(value): value for value in (MISSING, INVALID, "")}
_NUMBER = r"[-+]?(?:\d{1,3}(?:,\d{3})+|\d+|(?=\.\d))(?:\.\d*)?(?:[eE][-+]?\d+)?"
_AT_LEAST = f"(?P<at_least>{_NUMBER})"
_UNDER = f"(?P<under>{_NUMBER})"
# What can follow the name of a numeric feature
_RANGES = (
    rf"\s*<\s*{_UNDER}",
    rf"\s*>=\s*{_AT_LEAST}",
    f" under {_UNDER}",
    f" {_AT_LEAST} or more",
    f" from {_AT_LEAST} to under {_UNDER}",
)


def parse_slice(text: str, policy: Policy) -> Slice:
    """As in "carrier=AA and distance<500". Raises `BadInput`."""
    columns = {name: name for name in (layout.MODEL_REVISION, layout.PRODUCER)}
    columns |= {name: layout.categorical(name) for name in policy.layout.categorical}
    names = "|".join(map(re.escape, [*columns, *policy.layout.numeric]))
    # A value may have an "and" of its own, as Trinidad and Tobago does.
    parts = re.split(f" and (?=(?:{names})[ =<>])", text)
    return [_value(part, columns) or _range(part, policy) for part in parts]


def as_typed(terms: Slice, policy: Policy) -> str:
    """Empty if `parse_slice` would not read it back, as when a long value is shortened."""
    text = slice_in_words(terms)
    try:
        is_exact = parse_slice(text, policy) == list(terms)
    except BadInput:
        return ""
    return text if is_exact else ""


def _value(text: str, columns: dict[str, str]) -> Term | None:
    for name in sorted(columns, key=len, reverse=True):
        if text.startswith(f"{name}="):
            value = text.removeprefix(f"{name}=")
            return Term(column=columns[name], value=_RESERVED.get(value, value))
    return None


def _range(text: str, policy: Policy) -> Term:
    for name in filter(text.startswith, policy.layout.numeric):
        matches = (re.fullmatch(form, text.removeprefix(name)) for form in _RANGES)
        for match in filter(None, matches):
            ends = {key: float(end.replace(",", "")) for key, end in match.groupdict().items()}
            if all(map(math.isfinite, ends.values())):
                return Term.model_validate({"column": layout.numeric(name), **ends})
    raise BadInput(
        f"“{shortened(text, 80)}” is no slice of this monitor: write FEATURE=VALUE for a "
        "category or for model_revision, FEATURE<NUMBER or FEATURE>=NUMBER for a number, "
        "and join several with “and”"
    )
