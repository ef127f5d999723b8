import pytest

from tests.workspace.helpers import copy_workspace, create_workspace


@pytest.fixture(scope="session")
def split_workspace(tmp_path_factory, mju_set):
    """`mju_set` with splits. Do not modify its dataset."""
    workspace = create_workspace(tmp_path_factory, mju_set)
    workspace.build_splits()
    return workspace


@pytest.fixture(scope="session")
def smoke_run(split_workspace):
    """A run in `split_workspace`. Do not modify it."""
    return split_workspace.train_model("deeplabv3plus-wff", recipe="smoke")


@pytest.fixture
def trained_workspace(split_workspace, smoke_run, workspace):
    """A copy of the workspace of `smoke_run`."""
    return copy_workspace(split_workspace, workspace)
