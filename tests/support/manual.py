"""The manual's code blocks, and a reader who types them in.

Every `sh` and `python` block runs, in page order. An HTML comment before a block changes that:

    not run: REASON    only its `driftseal` commands and options are checked
    exits N            it must exit so
    background         it keeps running until the page ends
    eventually         it is repeated until it succeeds and prints something but "No ..."
    printed            the last `sh` block printed these words, however it wrapped its lines
    file: NAME         it is saved under that name, whatever its language
    edit: NAME         it is a diff to apply to that file, with a line `@@` between its parts

A comment that starts with `setup sh` or `setup python` is a block that people do not see.
"""

import os
import re
import signal
import subprocess
import sys
import textwrap
import time
from contextlib import ExitStack, chdir, suppress
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import httpx2

from tests.support.machine import ROOT, eventually, free_port

README = ROOT / "README.md"
DOCS = sorted((ROOT / "docs").glob("*.md"))

_BLOCK = re.compile(
    r"<!-- setup (?P<hidden>sh|python)\s(?P<setup>.*?)-->"
    r"|(?:<!-- (?P<mark>(?!setup)[^\n]*?) -->\s*?)?"
    r"^(?P<fence> *`{3,})(?P<language>\w*)[^\n]*\n(?P<code>.*?)^(?P=fence)",
    re.DOTALL | re.MULTILINE,
)
_MARK = re.compile(r"|not run: \S.*|exits \d+|background|eventually|printed|(file|edit): \S+")
_PORTS = {
    "8470": "DRIFTSEAL_PORT",
    "8471": "DRIFTSEAL_GATEWAY_PORT",
    "9464": "DRIFTSEAL_METRICS_PORT",
}
_RETRY_SECONDS = 2  # each try starts a process, which would otherwise keep a core busy
_SHELLS = ("sh", "bash", "shell", "console")


class Block(NamedTuple):
    place: str
    language: str
    mark: str
    code: str


def blocks(page):
    text = page.read_text(encoding="utf-8")
    for found in _BLOCK.finditer(text):
        place = f"{page.name}:{text.count(chr(10), 0, found.start()) + 1}"
        language, mark = found["hidden"] or found["language"], found["mark"] or ""
        assert _MARK.fullmatch(mark), f"{place}: unknown mark {mark!r}"
        code = textwrap.dedent(found["setup"] or found["code"])
        yield Block(place, "sh" if language in _SHELLS else language, mark, code)


class Reader(ExitStack):
    """Works in a folder that has only docs/, as a fresh clone would. Free ports stand for ours."""

    def __init__(self, folder):
        super().__init__()
        self._folder = folder
        self._namespace = {"__name__": "__main__"}
        self._printed = ""

    def __enter__(self):
        work = self._folder / "work"
        work.mkdir()
        (work / "docs").symlink_to(ROOT / "docs")
        variables = {name: str(free_port()) for name in _PORTS.values()}
        variables |= {
            "DRIFTSEAL_HOME": str(self._folder / "home"),
            "CHECKOUT": str(ROOT),
            "no_proxy": "127.0.0.1",
        }
        variables["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self.enter_context(mock.patch.dict(os.environ, variables))
        self.enter_context(chdir(work))
        return self

    def read(self, page):
        for block in blocks(page):
            self._follow(block)

    def _follow(self, block):
        code = re.sub(
            rf"(?<=:)({'|'.join(_PORTS)})\b", lambda port: os.environ[_PORTS[port[0]]], block.code
        )
        if block.mark.startswith("file: "):
            path = Path(block.mark.removeprefix("file: "))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(code, encoding="utf-8")
        elif block.mark.startswith("edit: "):
            _apply(code, Path(block.mark.removeprefix("edit: ")))
        elif block.mark == "printed":
            assert _words(code) in _words(self._printed), f"{block.place}\n{self._printed}"
        elif block.mark.startswith("not run") or block.language not in ("sh", "python"):
            return
        elif block.language == "python":
            exec(compile(code, block.place, "exec"), self._namespace)
        elif block.mark == "background":
            self._start(code, block.place)
        elif block.mark == "eventually":
            eventually(lambda: self._try(code))
        else:
            run = self._shell(code)
            expected = int(block.mark.removeprefix("exits ") or 0)
            assert run.returncode == expected, f"{block.place}\n{code}\n{run.stdout}{run.stderr}"
            self._printed = run.stdout

    def _try(self, code):
        run = self._shell(code)
        has_worked = not run.returncode and not re.match(r"\s*(No |$)", run.stdout)
        if not has_worked:
            time.sleep(_RETRY_SECONDS)
        return has_worked

    def _shell(self, code):
        """Later blocks get its variables and its folder."""
        state = self._folder / "variables"
        script = f"trap 'env -0 > {state}' EXIT; set -aeo pipefail\n{code}"
        run = subprocess.run(
            ["bash", "-c", script], capture_output=True, text=True, stdin=subprocess.DEVNULL
        )
        variables = dict(entry.split("=", 1) for entry in state.read_text().split("\0") if entry)
        os.environ.clear()
        os.environ.update(variables)
        os.chdir(variables["PWD"])
        return run

    def _start(self, code, place):
        command = code.rstrip().removesuffix("&")
        process = subprocess.Popen(
            ["bash", "-ec", command], start_new_session=True, stdin=subprocess.DEVNULL
        )
        self.callback(_stop, process)
        eventually(lambda: process.poll() is not None or _is_up())
        assert process.poll() is None, f"{place} ended"


def _apply(diff, path):
    text = path.read_text(encoding="utf-8")
    for part in diff.split("@@\n"):
        lines = part.splitlines()
        before = "\n".join(line[1:] for line in lines if not line.startswith("+"))
        after = "\n".join(line[1:] for line in lines if not line.startswith("-"))
        assert text.count(before) == 1, f"{path} does not hold this once: {before}"
        text = text.replace(before, after)
    path.write_text(text, encoding="utf-8")


def _words(text):
    """Without the rules that are drawn in tables."""
    return " ".join(text.replace("─", "").split())


def _is_up():
    with suppress(httpx2.TransportError):
        return httpx2.get(
            f"http://127.0.0.1:{os.environ['DRIFTSEAL_METRICS_PORT']}/readyz"
        ).is_success


def _stop(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
