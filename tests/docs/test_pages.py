"""The manual, followed as it is written. tests/support/manual.py says how a block is marked."""

import re
from pathlib import Path

import click
import pytest

from driftseal.cli import main
from tests.support.machine import ROOT
from tests.support.manual import DOCS, README, Reader, blocks

RELEASED = Path(__file__).with_name("examples-0.1.0.md")
PAGES = [README, ROOT / "CHANGELOG.md", *DOCS, RELEASED]

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


@pytest.mark.parametrize("page", [*DOCS, RELEASED], ids=lambda page: page.stem)
def test_its_commands_and_snippets_run(page, tmp_path):
    with Reader(tmp_path) as reader:
        reader.read(page)


@each_page
def test_what_is_not_run_names_real_commands_and_options(page):
    for block in blocks(page):
        if block.language == "python":
            compile(block.code, block.place, "exec")
        lines = block.code.replace("\\\n", " ") if block.language == "sh" else ""
        for call in re.findall(
            r"(?:^|&& |\$\(|bin/|=\S+ )driftseal +([^|;&#)\n]*)", lines, re.MULTILINE
        ):
            command, words = main, call.split()
            while isinstance(command, click.Group) and words and not words[0].startswith("-"):
                command = command.get_command(click.Context(command), words.pop(0))
                assert command, f"{block.place}: no such command: {call}"
            options = {
                name
                for parameter in command.params
                for name in parameter.opts + parameter.secondary_opts
            }
            used = {word.partition("=")[0] for word in words if word.startswith("--")}
            assert used <= options | {"--help"}, f"{block.place}: no such option: {call}"


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@each_page
def test_its_links_lead_to_files_and_headings(page):
    for target in re.findall(r"\]\((?!\w+:)([^)\s]+)", prose(page)):
        path, _, anchor = target.partition("#")
        file = page.parent / (path or page.name)
        assert file.exists(), target
        assert not anchor or anchor in anchors(file), target


def test_the_readme_lists_every_page():
    assert not [page.name for page in DOCS if f"(docs/{page.name})" not in prose(README)]


def test_the_pages_that_code_and_deploy_files_name_exist():
    for folder in ("services", "deploy", "docs/examples"):
        for file in (ROOT / folder).rglob("*"):
            if file.suffix in (".py", ".html", ".toml", ".yaml", ".yml"):
                for name in re.findall(r"docs/[\w-]+\.md", file.read_text(encoding="utf-8")):
                    assert (ROOT / name).exists(), f"{file} names {name}"
