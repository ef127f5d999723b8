import os
import shutil
from pathlib import Path

import pytest

from mjuglass import Workspace
from tests.helpers import HAS_TORCH, SIZE, CommandRunner, write_mju_set

# All other tests must pass with the base install, or be marked `requires_torch`.
_TORCH_PATHS = [
    "benchmark",
    "inference",
    "models",
    "runs",
    "training",
    "workspace/test_demo.py",
    "workspace/test_process_state.py",
]
collect_ignore = [] if HAS_TORCH else _TORCH_PATHS
_WORKSPACE_NAME = "work späce"


def _get_directory(variable):
    if not os.environ.get(variable):
        pytest.skip(f"{variable} is not set")
    return Path(os.environ[variable]).absolute()


@pytest.fixture(scope="session")
def real_data():
    return _get_directory("MJUGLASS_TEST_DATA")


@pytest.fixture(scope="session")
def tools():
    """The directory in which .ci/install-tools puts Orbbec's wheels and labelme."""
    return _get_directory("MJUGLASS_TEST_TOOLS")


@pytest.fixture(scope="session")
def mju_set(tmp_path_factory):
    """40 labeled frames in 10 sequences, as image files. Do not modify them."""
    return write_mju_set(tmp_path_factory.mktemp("shared") / "mju")


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / _WORKSPACE_NAME)


@pytest.fixture
def cli(tmp_path):
    """The command line in the directory of `workspace`."""
    return CommandRunner(tmp_path / _WORKSPACE_NAME)


@pytest.fixture
def populated_workspace(workspace, mju_set, tmp_path):
    """`workspace`, with a copy of `mju_set` in `tmp_path / "mju"` imported."""
    workspace.import_paths(shutil.copytree(mju_set, tmp_path / "mju"), size=SIZE)
    return workspace


@pytest.fixture
def populated_cli(cli, populated_workspace):
    return cli
