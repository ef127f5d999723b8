import numpy as np
import pandas as pd
import pytest

from mjuglass import ConflictError, InvalidInputError, NotFoundError, Workspace
from mjuglass.core import NextStep
from tests.helpers import SIZE, write_image_set

pytestmark = pytest.mark.filterwarnings("error::mjuglass.IncompleteResultWarning")

OUTPUT_NAMES = {"hdf5": "glass.h5", "mju": "mju", "coco": "coco", "yolo": "yolo", "labelme": "set"}


def assert_workspaces_equal(actual, expected):
    assert actual.read_status() == expected.read_status()
    pd.testing.assert_frame_equal(actual.load_dataset().frames, expected.load_dataset().frames)
    np.testing.assert_equal(list(actual.load_dataset()), list(expected.load_dataset()))


@pytest.fixture(params=OUTPUT_NAMES)
def export_path(request, labeled_workspace, tmp_path):
    layout = request.param
    return labeled_workspace.export_dataset(layout, tmp_path / OUTPUT_NAMES[layout]).path


def test_export_imports_as_equal_dataset(labeled_workspace, export_path, tmp_path):
    other_workspace = Workspace(tmp_path / "other")
    other_workspace.import_paths(export_path)
    assert_workspaces_equal(other_workspace, labeled_workspace)


def test_export_imports_as_existing_frames(labeled_workspace, export_path):
    assert labeled_workspace.import_paths(export_path).existing_count == 41


def test_mju_archives_import_as_equal_dataset(labeled_workspace, tmp_path):
    directory = labeled_workspace.export_dataset("mju", tmp_path / "export").path
    other_workspace = Workspace(tmp_path / "other")
    other_workspace.import_paths(directory.glob("*.zip"))
    assert_workspaces_equal(other_workspace, labeled_workspace)


def test_export_dataset_rejects_existing_output(labeled_workspace, export_path):
    with pytest.raises(ConflictError, match="already exists"):
        labeled_workspace.export_dataset("hdf5", export_path)


def test_export_dataset_rejects_unknown_layout(labeled_workspace, tmp_path):
    with pytest.raises(InvalidInputError, match="Did you mean 'coco'"):
        labeled_workspace.export_dataset("cocoa", tmp_path / "export")
    assert not (tmp_path / "export").exists()


def test_export_dataset_rejects_directory_for_hdf5(labeled_workspace, tmp_path):
    (tmp_path / "export").mkdir()
    with pytest.raises(InvalidInputError, match="is a directory"):
        labeled_workspace.export_dataset("hdf5", tmp_path / "export")


def test_export_dataset_rejects_dataset_without_masks(workspace, tmp_path):
    workspace.import_paths(write_image_set(tmp_path / "set", [1], ["image"]), size=SIZE)
    with pytest.raises(NotFoundError) as error_info:
        workspace.export_dataset("coco", tmp_path / "export")
    assert error_info.value.next_step is NextStep.IMPORT_ANNOTATIONS
