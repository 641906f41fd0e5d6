"""The tools that a request offers and a response calls.

The model writes a called tool's name, so it may hold a piece of a prompt. A name is therefore
kept only if something else vouches for it, and any other is kept as a short digest.
"""

import hashlib
import re
from collections.abc import Iterable
from typing import Any

from driftseal_client.limits import TEXT_BYTES
from driftseal_client.llm.fields import get

NOT_OFFERED = "(not offered)"
NAME_PATTERN = r"[A-Za-z0-9_.:/-]{1,64}"

_DIGEST_MARK = "#"
_DIGEST_DIGITS = 5  # enough to tell a route's tools apart, and too few to give a text back
_NAME = re.compile(NAME_PATTERN)
# OpenAI's and Anthropic's own tools, which a request may list under another name.
_BUILT_IN = frozenset(
    {
        *("web_search", "file_search", "code_interpreter", "image_generation", "tool_search"),
        *("computer", "shell", "local_shell", "apply_patch"),
        *("web_fetch", "code_execution", "bash_code_execution", "text_editor_code_execution"),
    }
)
_WRAPPERS = ("function", "custom", "toolSpec")
_GROUPS = ("functionDeclarations", "function_declarations", "tools")


class ToolCalls:
    """Those of one response."""

    def __init__(self) -> None:
        self._offered: set[str] = set()
        self._is_list_whole = False
        self._of_the_app: set[str] = set()
        self._of_the_provider: set[str] = set()  # a request need not list those of an MCP server

    def note_offered(self, names: set[str] | None, *, is_whole: bool = True) -> None:
        if names is not None:
            self._offered |= names
            self._is_list_whole |= is_whole

    def forget_offered(self) -> None:
        self._offered.clear()
        self._is_list_whole = False

    def note_called(self, name: Any, *, is_providers: bool) -> None:
        if name and isinstance(name, str):
            called = self._of_the_provider if is_providers else self._of_the_app
            called.add(name)

    @property
    def called(self) -> set[str]:
        """As the model wrote them, so they must not leave the process."""
        return self._of_the_app | self._of_the_provider

    def feature(self) -> str | None:
        return joined_names(map(self._kept_form, self.called))

    def _kept_form(self, name: str) -> str:
        is_providers = name in self._of_the_provider
        if name in self._offered or (is_providers and name in _BUILT_IN):
            return name if is_name(name) else digest_of(name)
        if self._is_list_whole and not is_providers:
            return NOT_OFFERED
        return digest_of(name)


def is_name(text: str) -> bool:
    return bool(_NAME.fullmatch(text))


def is_digest(kept_form: str) -> bool:
    return kept_form.startswith(_DIGEST_MARK)


def digest_of(name: str) -> str:
    digits = hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()
    return _DIGEST_MARK + digits[:_DIGEST_DIGITS]


def joined_names(names: Iterable[str]) -> str | None:
    """Sorted, with commas between them, and as many as a feature holds."""
    text = ",".join(sorted(set(names)))
    if len(text) > TEXT_BYTES:
        text = text[: text.rindex(",", 0, TEXT_BYTES)]
    return text or None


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
