"""Reads monitor files with their folder's defaults. Each mistake is named by file and line."""

import re
import tomllib
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Self

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from driftseal.contracts.errors import BadInput
from driftseal.contracts.spelling import shortened
from driftseal.monitors.declared import overrides
from driftseal.monitors.declared.choices import NOT_FOR_JOBS, Choices
from driftseal.monitors.declared.tables import Key, Table, depth_within, line_of, merged

DEFAULTS = "defaults.toml"
_LARGEST_FILE_BYTES = 64_000
_LEAST_LIKENESS = 0.8
_PLACE_IN_ERROR = re.compile(r"(.*) \(at line (\d+), column (\d+)\)")


class BadFiles(BadInput):
    """Each of `problems` begins with its file, and its line where it has one."""

    def __init__(self, *problems: str) -> None:
        super().__init__("; ".join(problems))
        self.problems = problems


class Problems:
    """Gathers the mistakes of many files, so that one run shows them all."""

    def __init__(self) -> None:
        self._found: list[str] = []

    @contextmanager
    def gathering(self) -> Iterator[None]:
        try:
            yield
        except BadFiles as error:
            self._found += error.problems

    def add(self, problems: Iterable[str]) -> None:
        self._found += problems

    def require_none(self) -> None:
        if self._found:
            raise BadFiles(*dict.fromkeys(self._found))  # shared defaults would repeat


@dataclass(frozen=True)
class _Toml:
    path: Path
    text: str
    content: Table

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            if path.stat().st_size > _LARGEST_FILE_BYTES:
                raise ValueError(f"a monitor file may have {_LARGEST_FILE_BYTES:,} bytes")
            text = path.read_text(encoding="utf-8-sig")
            return cls(path, text, tomllib.loads(text))
        except tomllib.TOMLDecodeError as error:
            raise BadFiles(_syntax_problem(path, text, str(error))) from None
        except UnicodeDecodeError:
            raise BadFiles(f"{path}: it is not UTF-8, as TOML must be: save it as that") from None
        except OSError as error:
            raise BadFiles(f"{path}: {error.strerror}") from None
        except (ValueError, RecursionError) as error:
            raise BadFiles(f"{path}: {error}") from None


def _syntax_problem(path: Path, text: str, message: str) -> str:
    """It names the character, which may be invisible or look like another."""
    found = _PLACE_IN_ERROR.fullmatch(message)
    if not found:  # it is at the end of the text
        return f"{path}:{len(text.splitlines())}: this is not TOML: {message}"
    cause, line, column = found.groups()
    rest = text.split("\n")[int(line) - 1][int(column) - 1 :]
    if rest and not rest[0].isascii():
        cause += f", at a {unicodedata.name(rest[0], 'strange character').lower()}"
    elif rest:
        cause += f", at {shortened(rest, 20)!r}"
    return f"{path}:{line}: this is not TOML: {cause}"


@dataclass(frozen=True)
class _Layers:
    """A monitor's own file, over its folder's defaults."""

    own: _Toml
    defaults: _Toml

    def content(self) -> Table:
        inherited = self.defaults.content
        if "schedule" in self.own.content:
            inherited = {key: inherited[key] for key in inherited if key not in NOT_FOR_JOBS}
        return merged(inherited, self.own.content)

    def place(self, key: Key) -> str:
        """The file and line that set the key, or as much of it as is set."""
        source = max(self.own, self.defaults, key=lambda file: depth_within(file.content, key))
        depth = depth_within(source.content, key)
        return f"{source.path}:{line_of(source.text, key[:depth])}"

    def problem(self, key: Key, cause: str) -> str:
        return ": ".join(filter(None, [self.place(key), ".".join(map(str, key)), cause]))


@dataclass(frozen=True)
class MonitorFile:
    choices: Choices
    layers: _Layers

    @property
    def reference(self) -> list[Path]:
        folder = self.layers.own.path.parent
        return [_as_on_disk(folder, name) for name in self.choices.reference]

    def sets(self, *key: str) -> bool:
        """Whether the key is the file's own, and not a default."""
        return depth_within(self.layers.own.content, key) == len(key)

    @contextmanager
    def blaming(self, *key: str) -> Iterator[None]:
        """Gives bad input the file and line of this key."""
        try:
            yield
        except BadFiles:
            raise
        except BadInput as error:
            raise BadFiles(self.layers.problem(key, str(error))) from None


def _as_on_disk(folder: Path, name: str) -> Path:
    """macOS may write an accent as a character of its own, in a file's name or in its text."""
    spellings = [name, *(unicodedata.normalize(form, name) for form in ("NFC", "NFD"))]
    paths = [folder / Path(spelling).expanduser() for spelling in spellings]
    return next(filter(Path.exists, paths), paths[0])


def monitor_files_in(folder: Path, pattern: str) -> list[Path]:
    """`pattern` is "*", or "**/*" for subfolders too. Hidden files and folders are passed over."""
    files = [each for each in folder.glob(pattern) if each.suffix.lower() == ".toml"]
    return sorted(each for each in files if not _is_hidden(each, folder) and not _is_defaults(each))


def read_monitor_files(paths: Sequence[Path]) -> list[MonitorFile]:
    """These files, and those within these folders. Raises `BadFiles` with every mistake."""
    problems = Problems()
    defaults_of = cache(_read_defaults)
    by_monitor: dict[str, MonitorFile] = {}
    for path in _toml_files(paths):
        with problems.gathering():
            file = _parse(_Layers(_Toml.read(path), defaults_of(path.parent)))
            first = by_monitor.setdefault(file.choices.monitor, file)
            if first is not file:
                cause = f"{file.choices.monitor} is also in {first.layers.place(('monitor',))}"
                raise BadFiles(file.layers.problem(("monitor",), cause))
            _require_reference(file)
    problems.require_none()
    return list(by_monitor.values())


def _toml_files(paths: Sequence[Path]) -> list[Path]:
    """A file that is reached twice counts once."""
    found: dict[Path, Path] = {}
    for path in paths:
        files = [] if _is_defaults(path) else [path]
        if path.is_dir():
            files = monitor_files_in(path, "**/*")
        if not files:
            raise BadFiles(f"{path}: there is no monitor file here")
        found |= {file.resolve(): file for file in files}
    return list(found.values())


def _is_hidden(file: Path, folder: Path) -> bool:
    return any(part.startswith(".") for part in file.relative_to(folder).parts)


def _is_defaults(file: Path) -> bool:
    return file.name.lower() == DEFAULTS


def _read_defaults(folder: Path) -> _Toml:
    path = min(filter(_is_defaults, folder.glob("*")), default=None)
    return _Toml.read(path) if path else _Toml(folder / DEFAULTS, "", {})


def _parse(layers: _Layers) -> MonitorFile:
    content = layers.content()
    if "coverage" in layers.own.content:
        cause = "this is a whole policy, which `driftseal policy publish` takes"
        raise BadFiles(layers.problem(("coverage",), cause))
    is_like_defaults = get_close_matches(layers.own.path.name, [DEFAULTS], cutoff=_LEAST_LIKENESS)
    if is_like_defaults and "monitor" not in content:
        raise BadFiles(f"{layers.own.path}: it names no monitor; is it meant to be {DEFAULTS}?")
    try:
        choices = Choices.model_validate(content)
    except ValidationError as error:
        problems = [layers.problem(each["loc"], _cause(each)) for each in error.errors()]
        raise BadFiles(*problems) from None
    problems = [layers.problem(key, cause) for key, cause in _conflicts(choices)]
    for key, mistake in overrides.mistakes(choices.policy):
        cause = mistake if isinstance(mistake, str) else _cause(mistake)
        problems.append(layers.problem(("policy", *key), cause))
    if problems:
        raise BadFiles(*problems)
    return MonitorFile(choices, layers)


def _cause(error: ErrorDetails) -> str:
    if error["type"] == "missing":
        return "this key is needed"
    if error["type"] in ("int_type", "float_type", "bool_type") and isinstance(error["input"], str):
        return f"{error['msg']}, without quotes"
    if error["type"] != "extra_forbidden":
        return error["msg"].removeprefix("Value error, ")
    *tables, key = error["loc"]
    meant = [] if tables else get_close_matches(str(key), Choices.model_fields, n=1)
    return f"no such key; is it {meant[0]}?" if meant else "no such key"


def _conflicts(choices: Choices) -> Iterator[tuple[Key, str]]:
    for role, name in choices.roles.items():
        if name == "":
            yield (role,), "name a column, or leave this out"
    if choices.schedule:
        for key in sorted(choices.model_fields_set.intersection(NOT_FOR_JOBS)):
            yield (key,), "a job with a schedule has one window for each run, so leave this out"
    if choices.reference:
        return
    if not choices.learn:
        yield ("reference",), 'name a file, or learn from live traffic with learn = "7d"'
    elif not choices.names_what_to_learn:
        mend = "list the features to learn, as numeric = [...] and categorical = [...]"
        yield ("learn",), f"{mend}, or set llm = true for an LLM route"


def _require_reference(file: MonitorFile) -> None:
    for path in file.reference:
        if not path.exists():
            raise BadFiles(file.layers.problem(("reference",), f"there is no file {path}"))
