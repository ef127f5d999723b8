import pytest

from tests.helpers import SIZE
from tests.importers.recording.helpers import list_sequences, write_recording_file

pytestmark = pytest.mark.filterwarnings("error::mjuglass.IncompleteResultWarning")


@pytest.fixture
def first_file(workspace):
    return write_recording_file(workspace.paths.recordings / "drive/part_00000.mcap", range(4))


def write_later_files(first_file):
    """Write a file in which the swap check fails, and one from after the cameras' restart."""
    swap_file = first_file.with_name("part_00001.mcap")
    write_recording_file(swap_file, range(4, 6), swapped_epoch=1)
    write_recording_file(first_file.with_name("part_00002.mcap"), [6], stream_epoch=2)
    return swap_file


@pytest.mark.parametrize("options", [{}, {"all_frames": True}, {"target_count": 4}])
def test_import_removes_frames_of_later_swap_in_same_file(workspace, first_file, options):
    added_count = workspace.import_paths(size=SIZE, **options).added_count
    write_recording_file(first_file, range(6), swapped_epoch=1)
    result = workspace.import_paths(**options)
    assert list_sequences(workspace) == []
    assert f"Removed {added_count} frames" in result.diagnostics.warnings[-1].reason


@pytest.mark.parametrize("options", [{}, {"all_frames": True}, {"target_count": 4}])
def test_import_removes_frames_of_swap_in_later_file(workspace, first_file, options):
    workspace.import_paths(size=SIZE, **options)
    write_later_files(first_file)
    workspace.import_paths(**options)
    assert list_sequences(workspace) == [6]


def test_import_of_later_file_alone_removes_swapped_frames(workspace, first_file):
    workspace.import_paths(first_file, size=SIZE, all_frames=True)
    workspace.import_paths(write_later_files(first_file))
    assert list_sequences(workspace) == []


def test_import_of_earlier_file_alone_skips_swapped_frames(workspace, first_file):
    write_later_files(first_file)
    assert workspace.import_paths(first_file, size=SIZE, all_frames=True).added_count == 0


def test_import_keeps_frames_of_epoch_before_swap(workspace, first_file):
    workspace.import_paths(size=SIZE, all_frames=True)
    path = first_file.with_name("part_00001.mcap")
    write_recording_file(path, range(4, 6), stream_epoch=2, swapped_epoch=2)
    workspace.import_paths(all_frames=True)
    assert list_sequences(workspace) == [0, 1, 2, 3]


def test_export_does_not_restore_swapped_frames(workspace, first_file, tmp_path):
    workspace.import_paths(size=SIZE, all_frames=True)
    export_path = workspace.export_dataset("hdf5", tmp_path / "before.h5").path
    write_later_files(first_file)
    workspace.import_paths()
    assert workspace.import_paths(export_path).removed_count == 4
