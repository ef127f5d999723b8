"""Workspaces that a module builds once, and that its tests copy before they change them."""

import shutil

from mjuglass import Workspace
from tests.helpers import SIZE

# The sizes of the splits of the `mju_set` fixture.
SPLIT_COUNTS = {"train": 24, "val": 4, "test": 12}
# For tests that need a run, but not a good one.
MINIMAL_RECIPE = {"base": "smoke", "max_steps": 2}


def create_workspace(tmp_path_factory, image_set, size=SIZE):
    workspace = Workspace(tmp_path_factory.mktemp("workspace"))
    workspace.import_paths(image_set, size=size)
    return workspace


def copy_workspace(source, destination):
    shutil.copytree(source.directory, destination.directory)
    return destination


def list_frame_ids(workspace, split=None):
    return [record.id for record in workspace.load_dataset(split).records]


def write_recipe(directory, text):
    """Write the recipe named "tuned"."""
    path = directory / "tuned.yaml"
    path.write_text(text)
    return path
