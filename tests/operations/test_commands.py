"""The table of commands, and how little each one loads."""

import os
import subprocess
import sys

import click
import pytest
from click.testing import CliRunner

from driftseal.cli import main
from tests.support.samples import payments

LIST_MODULES_AT_EXIT = """
import atexit, sys
from driftseal.cli import main
atexit.register(lambda: print(*sys.modules))
main()
"""
SERVER_LIBRARIES = {"sqlalchemy", "fastapi", "uvicorn"}


def start(*arguments, **options):
    command = [sys.executable, "-c", LIST_MODULES_AT_EXIT, *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, text=True, **pipes, **options)


def loaded_by(process):
    output, errors = process.communicate()
    assert process.returncode == 0, errors
    return set(output.splitlines()[-1].split())


def test_every_listed_command_is_there():
    context = click.Context(main)
    for name in main.list_commands(context):
        assert main.get_command(context, name).name == name


def test_help_loads_nothing_heavy():
    assert not loaded_by(start("--help")) & {"numpy", "pyarrow", "pydantic", "rich"}


def test_check_loads_nothing_of_the_services(tmp_path):
    file = tmp_path / "rows.csv"
    payments(200).to_csv(file, index=False)
    loaded = loaded_by(start("check", file, file))
    assert not loaded & {*SERVER_LIBRARIES, "confluent_kafka", "numba"}


def test_serve_is_tuned_before_numpy_and_arrow_load():
    assert not loaded_by(start("serve", "--help")) & {"numpy", "pyarrow"}


def test_serve_loads_only_its_own_service(site):
    process = start("serve", "assembler", env=os.environ | site.environment)
    process.stderr.readline()
    process.terminate()
    others = {"driftseal.evaluator", "driftseal.findings", "driftseal.gateway", "driftseal.web"}
    assert not loaded_by(process) & (SERVER_LIBRARIES | others)


@pytest.mark.parametrize("error", [ImportError, KeyboardInterrupt])
def test_a_check_that_ends_while_it_loads_is_not_taken_for_drift(monkeypatch, error):
    def fail(_):
        raise error

    monkeypatch.setattr("driftseal.cli.resolve_name", fail)
    assert CliRunner().invoke(main, ["check", "a.csv", "b.csv"]).exit_code == 3
