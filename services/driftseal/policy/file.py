"""A policy as a TOML file that a person edits."""

import tomllib
from collections.abc import Mapping, Sequence
from inspect import cleandoc
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit import TOMLDocument
from tomlkit.items import Table

from driftseal.contracts.errors import BadPolicy
from driftseal.contracts.section import Section
from driftseal.policy import Policy

PolicySource = Policy | Mapping[str, Any] | str | Path
_LONGEST_INLINE_LIST = 90


def load_policy(source: PolicySource) -> Policy:
    """From a path, a mapping or a policy. Raises `BadPolicy`."""
    if isinstance(source, Policy):
        return source
    if isinstance(source, str | Path):
        policy, _ = read_policy(Path(source))
        return policy
    return Policy.parse(source)


def read_policy(path: Path) -> tuple[Policy, list[Path]]:
    """The policy, and the reference files that it names. Raises `BadPolicy`.

    Those paths are for this machine, so they are no part of the policy and are never signed.
    """
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise BadPolicy(f"cannot read the policy {path}: {error}") from None
    names = content.pop("reference", [])
    if not isinstance(names, list):
        names = [names]
    files = [path.parent / Path(str(name)).expanduser() for name in names]
    return Policy.parse(content), files


def render_policy(
    policy: Policy, reference: Sequence[str] = (), reasons: Mapping[str, str] | None = None
) -> str:
    """Every key under its meaning. `reasons`, by dotted key, say why a value was chosen."""
    document = tomlkit.document()
    if reference:
        document.add(tomlkit.comment("The file that `policy publish` makes the baseline from."))
        files = list(reference) if len(reference) > 1 else reference[0]
        document.add("reference", _item(files))
    _render_section(document, policy, "", reasons or {})
    return tomlkit.dumps(document)


def _render_section(
    into: TOMLDocument | Table, section: Section, prefix: str, reasons: Mapping[str, str]
) -> None:
    content = section.model_dump(mode="json", exclude_none=True)
    tables = {key: value for key, value in content.items() if isinstance(value, dict)}
    for key, value in content.items():
        if key not in tables:  # in TOML, a section's plain keys must come before its tables
            _add_comments(into, _meaning(section, key), reasons.get(prefix + key))
            into.add(key, _item(value))

    for key, entries in tables.items():
        table = tomlkit.table(is_super_table=False)
        _add_comments(table, _meaning(section, key), reasons.get(prefix + key))
        inner = getattr(section, key)
        if isinstance(inner, Section):
            _render_section(table, inner, f"{prefix}{key}.", reasons)
        else:
            for name, entry in entries.items():
                table.add(name, _item(entry))
        into.add(key, table)


def _meaning(section: Section, key: str) -> str | None:
    """The docstring of the key, or of its class if it is a section."""
    inner = getattr(section, key)
    if isinstance(inner, Section):
        return cleandoc(inner.__doc__ or "")
    return type(section).model_fields[key].description


def _add_comments(into: TOMLDocument | Table, *texts: str | None) -> None:
    for text in filter(None, texts):
        for line in text.splitlines():
            printable = "".join(filter(str.isprintable, line))  # a reason may quote the data
            into.add(tomlkit.comment(printable))


def _item(value: Any) -> Any:
    """A long list has a line for each entry."""
    if not isinstance(value, list):
        return value
    array = tomlkit.array()
    array.extend(value)
    return array.multiline(len(str(value)) > _LONGEST_INLINE_LIST)
