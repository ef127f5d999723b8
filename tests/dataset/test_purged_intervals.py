import shutil
import time

import pytest

from mjuglass import Workspace
from mjuglass.dataset import PurgedIntervals, Snapshot
from tests.helpers import SIZE, make_frame, save_image
from tests.importers.recording.helpers import (
    RECORDING_ID,
    START_SECONDS,
    list_sequences,
    write_recording_file,
)

pytestmark = pytest.mark.filterwarnings("error::mjuglass.IncompleteResultWarning")

FRAME_COUNT = 21
KEYFRAMES = range(0, FRAME_COUNT, 5)
OTHER_RECORDING_ID = "ffffffffffff"
INTERVAL = {"after": START_SECONDS + 4, "before": START_SECONDS + 12}
OUTSIDE_INTERVAL = [*range(4), *range(13, FRAME_COUNT)]


@pytest.fixture
def recording_file(workspace):
    """A recording of one frame per second, of which `workspace` has the `KEYFRAMES`."""
    path = workspace.paths.recordings / f"drive-{RECORDING_ID}/part_00000.mcap"
    workspace.import_paths(write_recording_file(path, KEYFRAMES), size=SIZE, all_frames=True)
    return write_recording_file(path, range(FRAME_COUNT))


def purge_keyframe(workspace, sequence):
    workspace.remove_frames(f"{RECORDING_ID}-cam1-{sequence:06d}", purge=True)


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        (INTERVAL, OUTSIDE_INTERVAL),
        (INTERVAL | {"camera": "cam1", "source": "orbbec"}, OUTSIDE_INTERVAL),
        ({"after": START_SECONDS + 7}, range(7)),
        ({"before": START_SECONDS + 13}, range(14, FRAME_COUNT)),
        ({"recording": RECORDING_ID}, []),
        ({"camera": "cam1"}, []),
    ],
)
def test_purge_by_filter_excludes_exactly_its_interval(
    workspace, recording_file, conditions, expected
):
    workspace.remove_frames(purge=True, **conditions)
    workspace.import_paths(all_frames=True)
    assert list_sequences(workspace) == list(expected)


@pytest.mark.parametrize("conditions", [INTERVAL, INTERVAL | {"source": "orbbec"}])
def test_target_count_is_reached_outside_purged_interval(workspace, recording_file, conditions):
    workspace.remove_frames(purge=True, **conditions)
    result = workspace.import_paths(target_count=8)
    sequences = list_sequences(workspace)
    assert set(sequences) <= set(OUTSIDE_INTERVAL)
    assert len(sequences) == pytest.approx(8, abs=1)
    assert result.removed_count == 0


def test_purge_by_id_excludes_frames_nearest_to_keyframe(workspace, recording_file):
    purge_keyframe(workspace, 10)
    workspace.import_paths(all_frames=True)
    assert list_sequences(workspace) == [*range(8), *range(13, FRAME_COUNT)]


def test_later_purge_does_not_shrink_earlier_interval(workspace, recording_file, tmp_path):
    purge_keyframe(workspace, 10)
    workspace.import_paths(all_frames=True)
    purge_keyframe(workspace, 20)
    workspace.import_paths(shutil.copy(recording_file, tmp_path / "copy.mcap"), all_frames=True)
    assert list_sequences(workspace) == [*range(8), *range(13, 20)]


def test_later_purge_covers_only_frames_nearest_to_its_keyframe(workspace, recording_file):
    purge_keyframe(workspace, 10)
    workspace.import_paths(all_frames=True)
    purge_keyframe(workspace, 20)
    intervals = PurgedIntervals(Snapshot(workspace.paths.dataset))
    assert not any(map(intervals.contains_frame, workspace.load_dataset().records))


def test_removal_without_purge_excludes_no_interval(workspace, recording_file):
    workspace.remove_frames(**INTERVAL)
    workspace.import_paths(all_frames=True)
    assert list_sequences(workspace) == sorted(set(range(FRAME_COUNT)) - {5, 10})


def test_purged_interval_excludes_export_of_other_workspace(workspace, recording_file, tmp_path):
    other_workspace = Workspace(tmp_path / "other")
    other_workspace.import_paths(recording_file, size=SIZE, all_frames=True)
    workspace.remove_frames(purge=True, **INTERVAL)
    workspace.import_paths(other_workspace.export_dataset("hdf5", tmp_path / "all.h5").path)
    assert list_sequences(workspace) == OUTSIDE_INTERVAL


@pytest.mark.parametrize(
    "conditions",
    [
        {"after": START_SECONDS},
        {"after": START_SECONDS, "before": "2099-01-01"},
        {"camera": "cam1"},
        {"source": "orbbec"},
    ],
)
def test_open_ended_purge_admits_later_capture(workspace, recording_file, tmp_path, conditions):
    workspace.remove_frames(purge=True, **conditions)
    start_seconds = int(time.time()) + 60
    path = write_recording_file(tmp_path / "new.mcap", range(2), OTHER_RECORDING_ID, start_seconds)
    assert workspace.import_paths(path, all_frames=True).added_count == 2


def test_purge_by_recording_covers_timestamps_in_future(workspace, tmp_path):
    path = tmp_path / "drive.mcap"
    start_seconds = int(time.time()) + 3600
    write_recording_file(path, [0, 20], start_seconds=start_seconds)
    workspace.import_paths(path, size=SIZE, all_frames=True)
    workspace.remove_frames(recording=RECORDING_ID, purge=True)
    write_recording_file(path, range(FRAME_COUNT), start_seconds=start_seconds)
    assert workspace.import_paths(path, all_frames=True).added_count == 0


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        (INTERVAL, OUTSIDE_INTERVAL),
        ({"before": START_SECONDS + 12}, range(13, FRAME_COUNT)),
        ({"after": START_SECONDS + 12}, range(12)),
    ],
)
def test_purged_interval_excludes_images_with_time_in_name(
    workspace, tmp_path, conditions, expected
):
    def import_images(offsets):
        for offset in offsets:
            save_image(tmp_path / f"set/frame_{START_SECONDS + offset}.png", make_frame(offset)[0])
        workspace.import_paths(tmp_path / "set", size=SIZE)

    import_images(KEYFRAMES)
    workspace.remove_frames(purge=True, **conditions)
    import_images(range(FRAME_COUNT))
    assert sorted(workspace.load_dataset().frames["timestamp"] - START_SECONDS) == list(expected)
