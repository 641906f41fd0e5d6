"""Finds a case by any word that its row in the queue shows."""

import re
from typing import get_args

from sqlalchemy import ColumnElement, FromClause, or_

from driftseal import report
from driftseal.cases.case import ALL_CHECKS, SEVERITIES, Condition, Resolution, Status

_TITLES = {"overdue": "Overdue result", "evidence": "Refused record", "policy": "No policy"}
_NUMBER = re.compile(r"#?([0-9]{1,15})")


def check_title(check: str) -> str:
    """Also of the cases that the service opens itself."""
    return _TITLES.get(check) or report.check_title(check)


# For each column with a fixed set of values, the text that a row shows for each.
_SHOWN: dict[str, dict[str, str]] = {
    "check_name": {check: f"{check} {check_title(check).lower()}" for check in ALL_CHECKS},
    "severity": {name: name for name in SEVERITIES},
    "condition": {name: name for name in get_args(Condition)},
    "status": {name: f"{name}:" for name in get_args(Status)} | {"claimed": "claimed by"},
    "resolution": {name: name.replace("_", " ") for name in get_args(Resolution)},
    "monitor": {"": "no monitor"},
}


def has_word(cases: FromClause, word: str) -> ColumnElement[bool]:
    lower = word.lower()
    places = [
        cases.c.words.contains(lower, autoescape=True),
        cases.c.assignee.icontains(word, autoescape=True),
        cases.c.team.icontains(word, autoescape=True),
    ]
    for column, texts in _SHOWN.items():
        values = [value for value, text in texts.items() if f" {lower}" in f" {text}"]
        if values:
            places.append(cases.c[column].in_(values))
    number = _NUMBER.fullmatch(word)
    if number:
        places.append(cases.c.id == int(number[1]))
    return or_(*places)
