"""A policy as a TOML file that a person edits."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import Table

from driftseal.contracts.errors import BadPolicy
from driftseal.contracts.section import Section
from driftseal.policy import Policy

PolicySource = Policy | Mapping[str, Any] | str | Path
_LONGEST_INLINE_LIST = 90


def load_policy(source: PolicySource) -> Policy:
    if isinstance(source, Policy):
        return source
    return read_policy(Path(source))[0] if isinstance(source, str | Path) else Policy.parse(source)


def read_policy(path: Path) -> tuple[Policy, list[Path]]:
    """The policy, and the reference files that it names. Those paths are for this machine, so they are never signed."""
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise BadPolicy(f"cannot read the policy {path}: {error}") from None
    named = content.pop("reference", [])
    files = [
        path.parent / Path(str(name)).expanduser()
        for name in (named if isinstance(named, list) else [named])
    ]
    return Policy.parse(content), files


def render_policy(
    policy: Policy, reference: Sequence[str] = (), reasons: Mapping[str, str] | None = None
) -> str:
    """Every key under its meaning. `reasons`, by dotted key, say why a value was chosen."""
    document = tomlkit.document()
    if reference:
        document.add(tomlkit.comment("The file that `policy publish` makes the baseline from."))
        document.add("reference", _item(list(reference)) if len(reference) > 1 else reference[0])
    _render_section(document, policy, "", reasons or {})
    return tomlkit.dumps(document)


def _render_section(
    into: tomlkit.TOMLDocument | Table, section: Section, prefix: str, why: Mapping[str, str]
) -> None:
    content = section.model_dump(mode="json", exclude_none=True)
    # In TOML, a section's plain keys must come before its tables.
    for key, value in sorted(content.items(), key=lambda item: isinstance(item[1], dict)):
        inner = getattr(section, key)
        meaning = (
            inner.__doc__
            if isinstance(inner, Section)
            else type(section).model_fields[key].description
        )
        target = tomlkit.table(is_super_table=False) if isinstance(value, dict) else into
        for line in "\n".join(filter(None, [meaning, why.get(prefix + key)])).splitlines():
            target.add(tomlkit.comment("".join(filter(str.isprintable, line))))
        if isinstance(inner, Section):
            _render_section(target, inner, f"{prefix}{key}.", why)
        elif isinstance(value, dict):
            for name, entry in value.items():
                target.add(name, _item(entry))
        into.add(key, _item(value) if target is into else target)


def _item(value: Any) -> Any:
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(value)
        return array.multiline(len(str(value)) > _LONGEST_INLINE_LIST)
    return value
