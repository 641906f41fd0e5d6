"""Lays a person's choices over a suggested policy."""

from collections.abc import Iterator

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from driftseal.monitors.declared.choices import Choices
from driftseal.monitors.declared.tables import Key, Table, depth_within, merged, remove
from driftseal.monitors.differences import as_json
from driftseal.policy import Policy

_SET_BY_COMMANDS = ("monitor", "version", "stopped", "learning")


def overridden(suggested: Policy, choices: Choices) -> tuple[Policy, list[str]]:
    """Returns the policy, and a note on each table of `[policy]` that it has no place for.

    Shared defaults may well name a check that one monitor lacks. Raises `BadPolicy`.
    """
    base = merged(as_json(suggested), choices.overrides())
    if suggested.input:
        features = {*suggested.input.numeric_features, *suggested.input.categorical_features}
        own = {name: each for name, each in choices.features.items() if name in features}
        base["input"]["overrides"] = own or None
    content = merged(base, choices.policy)
    unused = set()
    for error in _errors(content):
        key = error["loc"]
        if _switches_off(error):
            remove(content, key)
        elif error["type"] == "missing":
            section = key[: depth_within(base, key) + 1]
            remove(content, section)
            unused.add(".".join(map(str, section)))
    notes = [f"[policy.{key}] has no effect: no such section is suggested." for key in unused]
    return Policy.parse(content), sorted(notes)


def mistakes(overrides: Table) -> Iterator[tuple[Key, ErrorDetails | str]]:
    """The keys of `[policy]` that no policy could take, even a monitor's that is still learning."""
    for key in _SET_BY_COMMANDS:
        if key in overrides:
            yield (key,), "this key cannot be set here"
    settable = {key: value for key, value in overrides.items() if key not in _SET_BY_COMMANDS}
    for error in _errors(settable):
        is_only_partial = error["type"] == "missing" or not error["loc"]
        if not is_only_partial and not _switches_off(error):
            yield error["loc"], error


def _switches_off(error: ErrorDetails) -> bool:
    """TOML has no null, so `false` in the place of a section removes it."""
    return error["type"] == "model_type" and error["input"] is False


def _errors(content: Table) -> list[ErrorDetails]:
    try:
        Policy.model_validate(content)
    except ValidationError as error:
        return error.errors()
    return []
