import subprocess
import sys

import click
import pytest

from mjuglass.cli import main


def run_python(code, *arguments):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def iterate_commands(command):
    yield command
    if isinstance(command, click.Group):
        for subcommand in command.commands.values():
            yield from iterate_commands(subcommand)


def test_import_loads_no_slow_library():
    modules = set(run_python("import sys, mjuglass.cli; print(*sys.modules)").stdout.split())
    assert "click" in modules
    assert not modules & {"numpy", "torch", "rich", "pydantic"}


@pytest.mark.parametrize("command", list(iterate_commands(main)), ids=lambda command: command.name)
def test_help_has_example(command):
    assert "Example" in command.help


def test_main_prints_install_command_for_missing_extra(populated_cli):
    code = "import sys; sys.modules['torch'] = None; from mjuglass.cli import main; main()"
    stderr = run_python(code, "-C", populated_cli.root, "train", "lite").stderr
    assert "pip install" in stderr
    assert "'torchvision>=" in stderr
    assert "Traceback" not in stderr
