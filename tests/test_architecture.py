"""Rules about the source tree that import-linter cannot express."""

import ast
import importlib
import re
from pathlib import Path

import pytest

import mjuglass
from mjuglass.cli.next_steps import COMMAND_WORDING
from mjuglass.core import NextStep
from tests.helpers import HAS_TORCH

PACKAGE_DIRECTORY = Path(mjuglass.__file__).parent
SQL_PATTERN = re.compile(
    r"\b(SELECT|INSERT|REPLACE INTO|UPDATE|DELETE FROM|PRAGMA|(CREATE|ALTER|DROP) (TABLE|INDEX))\b"
    r"|\bsqlite3\b|\.execute(many|script)?\("
)
OPTION_PATTERN = re.compile(r"(?<![\w-])--[a-z][a-z-]*")
# The options of labelme, pipx, udevadm and pip.
EXTERNAL_OPTIONS_BY_MODULE = {
    "annotate/labelme_program.py": {"--config", "--flags", "--labels", "--preinstall", "--python"},
    "capture/sources/orbbec/host_checks.py": {"--reload"},
    "capture/sources/orbbec/sdk.py": {"--no-deps"},
}
PACKAGE_NAMES = sorted(
    ".".join(path.parent.relative_to(PACKAGE_DIRECTORY.parent).parts)
    for path in PACKAGE_DIRECTORY.rglob("__init__.pyi")
)


def find_matches(pattern):
    """Return the set of matches in each module that has any, by the module's relative path."""
    matches_by_module = {}
    for path in PACKAGE_DIRECTORY.rglob("*.py"):
        if matches := {match[0] for match in pattern.finditer(path.read_text("utf-8"))}:
            matches_by_module[path.relative_to(PACKAGE_DIRECTORY).as_posix()] = matches
    return matches_by_module


def list_stub_names(package):
    tree = ast.parse(Path(package.__file__).with_suffix(".pyi").read_text("utf-8"))
    imports = (node for node in tree.body if isinstance(node, ast.ImportFrom))
    return [alias.asname or alias.name for node in imports for alias in node.names]


def test_only_dataset_package_contains_sql():
    modules = find_matches(SQL_PATTERN)
    assert "dataset/storage/catalog.py" in modules
    assert [module for module in modules if not module.startswith("dataset/")] == []


def test_only_cli_package_names_options():
    options_by_module = {
        module: options
        for module, options in find_matches(OPTION_PATTERN).items()
        if not module.startswith("cli/")
    }
    assert options_by_module == EXTERNAL_OPTIONS_BY_MODULE


def test_every_next_step_has_command_wording():
    assert set(COMMAND_WORDING) == set(NextStep)


@pytest.mark.parametrize("package_name", PACKAGE_NAMES)
def test_stub_names_resolve(package_name):
    package = importlib.import_module(package_name)
    names = list_stub_names(package)
    assert names
    for name in names:
        try:
            getattr(package, name)
        except ModuleNotFoundError as error:
            # The base install lacks the libraries of the train extra.
            if HAS_TORCH or error.name.startswith("mjuglass"):
                raise
