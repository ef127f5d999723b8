import shutil

import numpy as np
import pytest

from mjuglass import Workspace
from mjuglass.core import NextStep
from mjuglass.importers.frame_updates import FrameUpdates
from tests.helpers import SIZE, assert_sample_equal, make_frame, save_image, write_image_set

pytestmark = pytest.mark.filterwarnings("error::mjuglass.IncompleteResultWarning")

RGB, DEPTH, MASK = make_frame(1)
OTHER_RGB, NEW_DEPTH, NEW_MASK = make_frame(2)
NEW_RGB = RGB + 5
ORIGINAL = {"rgb": RGB, "depth": DEPTH, "mask": MASK}
EDITED = {"rgb": NEW_RGB, "depth": NEW_DEPTH, "mask": NEW_MASK}
DIRECTORY_NAMES = {"rgb": "image", "depth": "depth", "mask": "mask"}

for_each_role = pytest.mark.parametrize("role", ORIGINAL)


@pytest.fixture
def image_set(workspace, tmp_path):
    """One frame with the `ORIGINAL` arrays, which `workspace` has imported."""
    directory = write_image_set(tmp_path / "set", [1])
    workspace.import_paths(directory, size=SIZE)
    return directory


def write_array(directory, role, array):
    path = directory / DIRECTORY_NAMES[role] / "0001.png"
    save_image(path, array * 255 if role == "mask" else array)


def assert_only_frame(workspace, **arrays):
    (sample,) = workspace.load_dataset()
    assert_sample_equal(sample, **ORIGINAL | arrays)


@for_each_role
def test_changed_file_updates_frame(workspace, image_set, role):
    frame_id = workspace.load_dataset().records[0].id
    write_array(image_set, role, EDITED[role])
    result = workspace.import_paths(image_set)
    assert (result.added_count, result.updated_count) == (0, 1)
    assert workspace.load_dataset().records[0].id == frame_id
    assert_only_frame(workspace, **{role: EDITED[role]})


@for_each_role
def test_file_changed_back_updates_frame(workspace, image_set, role):
    for array in (EDITED[role], ORIGINAL[role], EDITED[role]):
        write_array(image_set, role, array)
        workspace.import_paths(image_set)
        assert_only_frame(workspace, **{role: array})


@for_each_role
@pytest.mark.parametrize("is_copy_imported", [False, True])
def test_stale_copy_does_not_revert_update(workspace, image_set, tmp_path, role, is_copy_imported):
    stale_copy = shutil.copytree(image_set, tmp_path / "backup")
    if is_copy_imported:
        workspace.import_paths(stale_copy)
    write_array(image_set, role, EDITED[role])
    workspace.import_paths(image_set)
    assert workspace.import_paths(stale_copy).existing_count == 1
    assert_only_frame(workspace, **{role: EDITED[role]})


def test_import_without_depth_does_not_make_stale_depth_new(workspace, image_set, tmp_path):
    corrected_set = shutil.copytree(image_set, tmp_path / "corrected")
    write_array(corrected_set, "depth", NEW_DEPTH)
    workspace.import_paths(corrected_set)
    workspace.import_paths(image_set, use_depth=False)
    workspace.import_paths(image_set)
    assert_only_frame(workspace, depth=NEW_DEPTH)


def test_changed_color_is_deferred_until_import_with_depth(workspace, image_set):
    write_array(image_set, "rgb", NEW_RGB)
    (warning,) = workspace.import_paths(image_set, use_depth=False).diagnostics.warnings
    assert "has no depth" in warning.reason
    workspace.import_paths(image_set)
    assert_only_frame(workspace, rgb=NEW_RGB)


def test_moved_set_updates_frame_with_edited_color(workspace, image_set, tmp_path):
    write_array(image_set, "rgb", NEW_RGB)
    workspace.import_paths(image_set)
    moved_set = image_set.rename(tmp_path / "moved")
    write_array(moved_set, "depth", NEW_DEPTH)
    workspace.import_paths(moved_set)
    assert_only_frame(workspace, rgb=NEW_RGB, depth=NEW_DEPTH)


def test_changed_depth_requires_explicit_unit_again(workspace, image_set):
    workspace.import_paths(image_set, depth_unit_mm=2)
    write_array(image_set, "depth", NEW_DEPTH)
    for _ in range(2):
        (warning,) = workspace.import_paths(image_set).diagnostics.warnings
        assert warning.next_step is NextStep.REIMPORT_DEPTH
        assert_only_frame(workspace, depth=DEPTH * 2)
    workspace.import_paths(image_set, depth_unit_mm=2)
    assert_only_frame(workspace, depth=NEW_DEPTH * 2)


def test_changed_depth_updates_frame_if_inferred_unit_equals_explicit(workspace, image_set):
    workspace.import_paths(image_set, depth_unit_mm=1)
    write_array(image_set, "depth", NEW_DEPTH)
    workspace.import_paths(image_set)
    assert_only_frame(workspace, depth=NEW_DEPTH)


@for_each_role
def test_changed_file_keeps_mask_made_by_labeling(workspace, image_set, tmp_path, role):
    _, _, labeled_mask = make_frame(3)
    workspace.import_annotations(save_image(tmp_path / "labeled/0001.png", labeled_mask * 255))
    for array in (EDITED[role], ORIGINAL[role]):
        write_array(image_set, role, array)
        workspace.import_paths(image_set)
        assert_only_frame(workspace, **{role: array} | {"mask": labeled_mask})


def test_reused_file_name_is_new_frame(workspace, image_set):
    write_array(image_set, "rgb", OTHER_RGB)
    write_array(image_set, "mask", NEW_MASK)
    (warning,) = workspace.import_paths(image_set).diagnostics.warnings
    assert "another image" in warning.reason
    samples = sorted(workspace.load_dataset(), key=lambda item: np.array_equal(item["rgb"], RGB))
    assert_sample_equal(samples[0], OTHER_RGB, DEPTH, NEW_MASK)
    assert_sample_equal(samples[1], RGB, DEPTH, MASK)


@for_each_role
def test_changed_file_does_not_restore_removed_frame(workspace, image_set, role):
    workspace.remove_frames("0001")
    write_array(image_set, role, EDITED[role])
    assert workspace.import_paths(image_set).removed_count == 1


def test_purge_excludes_every_version_of_color_under_other_name(workspace, image_set, tmp_path):
    write_array(image_set, "rgb", NEW_RGB)
    workspace.import_paths(image_set)
    workspace.remove_frames("0001", purge=True)
    save_image(tmp_path / "renamed/original.png", RGB)
    save_image(tmp_path / "renamed/edited.png", NEW_RGB)
    assert workspace.import_paths(tmp_path / "renamed").removed_count == 2


def test_changed_color_of_purged_frame_stays_out(workspace, image_set):
    workspace.remove_frames("0001", purge=True)
    write_array(image_set, "rgb", NEW_RGB)
    result = workspace.import_paths(image_set)
    assert (result.added_count, result.removed_count) == (0, 1)
    assert "path of the purged frame" in result.diagnostics.warnings[0].reason


@for_each_role
def test_changed_export_updates_frame(workspace, image_set, tmp_path, role):
    export_path = tmp_path / "glass.h5"
    other_workspace = Workspace(tmp_path / "other")
    for array in (ORIGINAL[role], EDITED[role], ORIGINAL[role]):
        write_array(image_set, role, array)
        workspace.import_paths(image_set)
        export_path.unlink(missing_ok=True)
        other_workspace.import_paths(workspace.export_dataset("hdf5", export_path).path)
        assert_only_frame(other_workspace, **{role: array})


@for_each_role
def test_stale_export_does_not_revert_update(workspace, image_set, tmp_path, role):
    export_path = workspace.export_dataset("mju", tmp_path / "export").path
    write_array(image_set, role, EDITED[role])
    workspace.import_paths(image_set)
    assert not workspace.import_paths(export_path).diagnostics.warnings
    assert_only_frame(workspace, **{role: EDITED[role]})


def test_other_export_with_unknown_depth_is_reported(workspace, image_set, tmp_path):
    write_array(image_set, "depth", NEW_DEPTH)
    other_workspace = Workspace(tmp_path / "other")
    other_workspace.import_paths(image_set, size=SIZE)
    export_path = other_workspace.export_dataset("hdf5", tmp_path / "glass.h5").path
    (warning,) = workspace.import_paths(export_path).diagnostics.warnings
    assert "has other depth" in warning.reason
    assert_only_frame(workspace)


def import_as_old_release(workspace, directory, **options):
    """Import without storing the digests of the files, which earlier releases did not do."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(FrameUpdates, "record_files", lambda *_, **__: None)
        workspace.import_paths(directory, size=SIZE, **options)


@for_each_role
def test_changed_file_updates_frame_of_old_release(workspace, tmp_path, role):
    directory = write_image_set(tmp_path / "set", [1])
    import_as_old_release(workspace, directory)
    write_array(directory, role, EDITED[role])
    workspace.import_paths(directory)
    assert_only_frame(workspace, **{role: EDITED[role]})


def test_import_keeps_explicit_unit_of_old_release(workspace, tmp_path):
    directory = write_image_set(tmp_path / "set", [1])
    import_as_old_release(workspace, directory, depth_unit_mm=2)
    (warning,) = workspace.import_paths(directory).diagnostics.warnings
    assert warning.next_step is NextStep.REIMPORT_DEPTH
    assert_only_frame(workspace, depth=DEPTH * 2)


def test_stale_copy_does_not_revert_update_of_old_release(workspace, tmp_path):
    stale_copy, corrected_set = (write_image_set(tmp_path / name, [1]) for name in "ab")
    write_array(corrected_set, "depth", NEW_DEPTH)
    import_as_old_release(workspace, stale_copy)
    import_as_old_release(workspace, corrected_set, depth_unit_mm=1)
    workspace.import_paths(corrected_set)
    workspace.import_paths(stale_copy)
    assert_only_frame(workspace, depth=NEW_DEPTH)
