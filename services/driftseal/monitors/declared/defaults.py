"""Finds the names in a folder's defaults that none of its monitors has, as after a misspelling."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from driftseal.monitors.declared.files import MonitorFile, monitor_files_in


class DefaultNames:
    """Is told of each monitor, and then says what matched none."""

    def __init__(self) -> None:
        self._files: defaultdict[Path, list[MonitorFile]] = defaultdict(list)  # by folder
        self._matched: defaultdict[Path, set[str]] = defaultdict(set)

    def add_fitted(self, file: MonitorFile, names: Collection[str]) -> None:
        """`names` are the columns and features that it has."""
        folder = file.layers.own.path.parent.resolve()
        self._files[folder].append(file)
        self._matched[folder].update(names)

    def add_published(self, file: MonitorFile, choices: Mapping[str, Any]) -> None:
        """Its reference is not read, so the names that it was signed with are taken to match."""
        self.add_fitted(file, [*choices.get("exclude", ()), *choices.get("features", ())])

    def problems(self) -> Iterator[str]:
        """Only for a folder whose monitors were all added, since any other may have the name."""
        for folder, files in self._files.items():
            paths = {path.resolve() for path in monitor_files_in(folder, "*")}
            if paths <= {file.layers.own.path.resolve() for file in files}:
                for file in files:
                    yield from _unmatched(file, self._matched[folder])


def _unmatched(file: MonitorFile, matched: set[str]) -> Iterator[str]:
    for key, name in _named_columns(file):
        if name not in matched and not file.sets(*key):
            yield file.layers.problem(key, f"no monitor of this folder has {name!r}")


def _named_columns(file: MonitorFile) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each after the key that names it."""
    for name in file.choices.exclude:
        yield ("exclude",), name
    for name in file.choices.features:
        yield ("features", name), name
