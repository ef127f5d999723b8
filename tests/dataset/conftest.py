import shutil

import pytest

from mjuglass import Workspace
from tests.helpers import SIZE


@pytest.fixture(scope="session")
def split_template(tmp_path_factory, mju_set):
    """A workspace with `mju_set` imported and split. Do not modify it."""
    workspace = Workspace(tmp_path_factory.mktemp("split_template"))
    workspace.import_paths(mju_set, size=SIZE)
    workspace.build_splits()
    return workspace


@pytest.fixture
def split_workspace(workspace, split_template):
    """`workspace`, as a copy of `split_template`."""
    shutil.copytree(split_template.directory, workspace.directory)
    return workspace
