"""Reads monitor files with their folder's defaults. Each mistake is named by file and line."""

import tomllib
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
from driftseal.monitors.declared import overrides
from driftseal.monitors.declared.choices import NOT_FOR_JOBS, Choices
from driftseal.monitors.declared.tables import Key, Table, depth_within, line_of, merged

DEFAULTS = "defaults.toml"
_LARGEST_FILE_BYTES = 64_000
_LEAST_LIKENESS = 0.8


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
        except OSError as error:
            raise BadFiles(f"{path}: {error.strerror}") from None
        except (ValueError, RecursionError) as error:
            raise BadFiles(f"{path}: {error}") from None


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
        return [folder / Path(name).expanduser() for name in self.choices.reference]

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
    """A file that is reached twice counts once. Hidden files and folders are passed over."""
    found: dict[Path, Path] = {}
    for path in paths:
        files = [path]
        if path.is_dir():
            files = sorted(each for each in path.rglob("*.toml") if not _is_hidden(each, path))
        files = [file for file in files if file.name != DEFAULTS]
        if not files:
            raise BadFiles(f"{path}: there is no monitor file here")
        found |= {file.resolve(): file for file in files}
    return list(found.values())


def _is_hidden(file: Path, folder: Path) -> bool:
    return any(part.startswith(".") for part in file.relative_to(folder).parts)


def _read_defaults(folder: Path) -> _Toml:
    path = folder / DEFAULTS
    return _Toml.read(path) if path.exists() else _Toml(path, "", {})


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
    if error["type"] != "extra_forbidden":
        return error["msg"].removeprefix("Value error, ")
    *tables, key = error["loc"]
    meant = [] if tables else get_close_matches(str(key), Choices.model_fields, n=1)
    return f"no such key; is it {meant[0]}?" if meant else "no such key"


def _conflicts(choices: Choices) -> Iterator[tuple[Key, str]]:
    if choices.schedule:
        for key in sorted(choices.model_fields_set.intersection(NOT_FOR_JOBS)):
            yield (key,), "a job with a schedule has one window for each run, so leave this out"
    if choices.reference:
        return
    if not choices.learn:
        yield ("reference",), 'name a file, or learn from live traffic with learn = "7d"'
    elif not choices.names_what_to_learn:
        yield ("learn",), "list the features to learn, as numeric = [...] and categorical = [...]"


def _require_reference(file: MonitorFile) -> None:
    for path in file.reference:
        if not path.exists():
            raise BadFiles(file.layers.problem(("reference",), f"there is no file {path}"))
