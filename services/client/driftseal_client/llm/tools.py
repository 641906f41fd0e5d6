"""The names of the tools that a request offers, in any provider's form."""

from typing import Any

from driftseal_client.llm.fields import get

_WRAPPERS = ("function", "custom", "toolSpec")
_GROUPS = ("functionDeclarations", "function_declarations", "tools")


def tool_names(definitions: Any) -> set[str]:
    """Those of a list of definitions, and of the groups within it."""
    names = set()
    for definition in _listed(definitions):
        names.add(_name(definition))
        for key in _GROUPS:
            names.update(map(_name, _listed(get(definition, key))))
    return names - {""}


def offered_tools(request: Any) -> set[str] | None:
    """None where the request has no list of them."""
    lists = (
        get(request, "tools"),
        get(request, "functions"),
        get(get(request, "toolConfig"), "tools"),
    )
    given = [each for each in lists if isinstance(each, list | tuple)]
    return set().union(*map(tool_names, given)) if given else None


def _name(definition: Any) -> str:
    """Some SDKs take a Python function, and a provider's own tool may have only a type."""
    wrapped = [get(get(definition, key), "name") for key in _WRAPPERS]
    for name in (*wrapped, get(definition, "name", "__name__"), get(definition, "type")):
        if isinstance(name, str):
            return name
    return ""


def _listed(value: Any) -> list[Any] | tuple[Any, ...]:
    """An iterator is left alone, since reading it would use it up."""
    return value if isinstance(value, list | tuple) else ()
