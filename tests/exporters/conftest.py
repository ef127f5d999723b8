import shutil

import pytest

from mjuglass import Workspace
from mjuglass.dataset import Action, DifficultFrame, DifficultSplit, open_transaction
from tests.helpers import SIZE, make_box_shape, write_image_set, write_labelme


@pytest.fixture(scope="session")
def labeled_template(tmp_path_factory, mju_set):
    """A workspace of 41 labeled frames that uses every stored attribute. Do not modify it.

    It has splits, one difficult frame, one mask with ignored pixels, and one resized frame without
    depth.
    """
    directory = tmp_path_factory.mktemp("labeled_template")
    workspace = Workspace(directory / "workspace")
    workspace.import_paths(mju_set, size=SIZE)
    square_set = write_image_set(directory / "square", [77], ["image", "mask"], width=96, height=96)
    workspace.import_paths(square_set)
    shapes = [
        make_box_shape(0, 0, 20, 20),
        make_box_shape(5, 5, 9, 9, "_background_"),
        make_box_shape(30, 30, 40, 40, "__ignore__"),
    ]
    first_id = workspace.load_dataset().records[0].id
    workspace.import_annotations(write_labelme(directory / f"{first_id}.json", shapes))
    workspace.build_splits()
    difficult_frame = DifficultFrame(workspace.load_dataset("test").records[2].id, 4.0, {"a": 4.0})
    with open_transaction(workspace.paths.dataset, Action.BUILD_SPLITS) as transaction:
        transaction.set_difficult_split(DifficultSplit((difficult_frame,)))
    return workspace


@pytest.fixture
def labeled_workspace(workspace, labeled_template):
    """`workspace`, as a copy of `labeled_template`."""
    shutil.copytree(labeled_template.directory, workspace.directory)
    return workspace


@pytest.fixture
def partly_labeled_workspace(labeled_workspace, tmp_path):
    """`labeled_workspace`, with a last frame that has neither depth nor a mask."""
    labeled_workspace.import_paths(write_image_set(tmp_path / "unlabeled", [88], ["image"]))
    return labeled_workspace
