import h5py
import pytest

from mjuglass import InvalidInputError, UnsupportedVersionError


@pytest.fixture
def export_path(populated_workspace, tmp_path):
    return populated_workspace.export_dataset("hdf5", tmp_path / "glass.h5").path


def create_external_link(file, shape, target_path):
    file["rgb"] = h5py.ExternalLink(str(target_path), "rgb")


def create_external_storage(file, shape, target_path):
    file.create_dataset("rgb", shape, "u1", external=[(str(target_path), 0, 10**6)])


def create_virtual_dataset(file, shape, _target_path):
    file.create_virtual_dataset("rgb", h5py.VirtualLayout(shape, "u1"))


@pytest.mark.parametrize(
    "create_reference", [create_external_link, create_external_storage, create_virtual_dataset]
)
def test_import_paths_rejects_hdf5_reference_to_other_data(
    populated_workspace, export_path, tmp_path, create_reference
):
    target_path = populated_workspace.export_dataset("hdf5", tmp_path / "target.h5").path
    with h5py.File(export_path, "r+") as file:
        create_reference(file, file.pop("rgb").shape, target_path)
    with pytest.raises(InvalidInputError, match="refers to other data, which is never read"):
        populated_workspace.import_paths(export_path)


def test_import_paths_rejects_newer_hdf5_format_version(populated_workspace, export_path):
    with h5py.File(export_path, "r+") as file:
        file.attrs["format_version"] = 2
    with pytest.raises(UnsupportedVersionError, match="Upgrade") as error_info:
        populated_workspace.import_paths(export_path)
    assert error_info.value.version == 2
