import pytest

from mjuglass import Workspace
from tests.helpers import SIZE, write_image_set

pytestmark = pytest.mark.filterwarnings("error::mjuglass.IncompleteResultWarning")


@pytest.mark.parametrize("name", ["glass", "glass.v2"])
def test_import_recognizes_hdf5_export_without_suffix(workspace, tmp_path, name):
    workspace.import_paths(write_image_set(tmp_path / "set", [1, 2]), size=SIZE)
    other_workspace = Workspace(tmp_path / "other")
    other_workspace.import_paths(workspace.export_dataset("hdf5", tmp_path / name).path)
    assert other_workspace.load_dataset().fingerprint == workspace.load_dataset().fingerprint
