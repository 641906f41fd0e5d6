"""Nested tables, as TOML gives them, and where their keys stand in a file."""

import tomllib
from collections.abc import Mapping
from typing import Any

Table = dict[str, Any]
Key = tuple[str | int, ...]


def merged(under: Mapping[str, Any], over: Mapping[str, Any]) -> Table:
    """Tables are merged key by key. Any other value of `over` replaces that of `under`."""
    table = dict(under)
    for key, value in over.items():
        if isinstance(value, dict):
            beneath = table.get(key)
            table[key] = merged(beneath if isinstance(beneath, dict) else {}, value)
        else:
            table[key] = value
    return table


def depth_within(table: Any, key: Key) -> int:
    """How many of the key's parts the table has."""
    for depth, part in enumerate(key):
        if not isinstance(table, dict) or part not in table:
            return depth
        table = table[part]
    return len(key)


def remove(table: Any, key: Key) -> None:
    if depth_within(table, key) == len(key):
        for part in key[:-1]:
            table = table[part]
        del table[key[-1]]


def line_of(text: str, key: Key) -> int:
    """Where the key begins. The parser keeps no positions, so it reads ever more of the text."""
    lines = text.split("\n")
    parsed_lines = 0
    for count in range(1, len(lines) + 1):
        try:
            table = tomllib.loads("\n".join(lines[:count]))
        except tomllib.TOMLDecodeError:  # it ends within a value
            continue
        if depth_within(table, key) == len(key):
            break
        parsed_lines = count
    return parsed_lines + 1
