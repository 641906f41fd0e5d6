"""The manual, followed as it is written. tests/support/manual.py says how a block is marked."""

import re

import click
import pytest

from driftseal.cli import main
from tests.support.manual import PAGES, Reader, blocks

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


@each_page
def test_its_commands_and_snippets_run(page, tmp_path):
    with Reader(tmp_path) as reader:
        for block in blocks(page):
            reader.follow(block)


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


@each_page
def test_its_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!\w+:|#)([^)#\s]+)", prose)
    assert not [target for target in targets if not (page.parent / target).exists()]
