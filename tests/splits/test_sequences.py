import numpy as np
import pytest

from mjuglass import Workspace
from mjuglass.splits.sequences import group_frames
from tests.dataset.helpers import make_record
from tests.helpers import SIZE
from tests.splits.helpers import (
    get_splits_by_name,
    make_view,
    write_clip,
    write_frame,
    write_scenes,
)

CLIP_COUNT = 10
CLIP_LENGTH = 11  # So that "10" sorts before "2" as text.


def list_splits_by_clip(workspace):
    """Return the splits of each clip. Frames are imported clip by clip."""
    splits = [record.split for record in workspace.load_dataset().records]
    return [
        set(splits[start : start + CLIP_LENGTH]) for start in range(0, len(splits), CLIP_LENGTH)
    ]


@pytest.mark.parametrize(
    "template", ["clip{clip}/frame_{position}", "all/clip{clip}_{position}", "all/{number:04d}"]
)
def test_build_splits_keeps_untimed_clips_whole(workspace, tmp_path, template):
    for clip in range(CLIP_COUNT):
        paths = [
            template.format(clip=clip, position=position, number=clip * CLIP_LENGTH + position)
            for position in range(CLIP_LENGTH)
        ]
        directory = tmp_path / "set" / paths[0].partition("/")[0]
        write_clip(directory, clip, [path.partition("/")[2] for path in paths])
    workspace.import_paths(tmp_path / "set", size=SIZE)
    assert workspace.build_splits().summary.split_kind == "by sequence"
    assert sorted(map(sorted, list_splits_by_clip(workspace))) == (
        [["test"]] * 3 + [["train"]] * 6 + [["val"]]
    )


def test_build_splits_keeps_untimed_clips_of_export_whole(workspace, tmp_path):
    for clip in range(CLIP_COUNT):
        write_clip(tmp_path / f"set/clip{clip}", clip, range(CLIP_LENGTH))
    source = Workspace(tmp_path / "source")
    source.import_paths(tmp_path / "set", size=SIZE)
    workspace.import_paths(source.export_dataset("hdf5", tmp_path / "glass.h5").path)
    workspace.build_splits()
    assert [len(splits) for splits in list_splits_by_clip(workspace)] == [1] * CLIP_COUNT


def test_build_splits_cuts_single_untimed_clip_with_gaps(workspace, tmp_path):
    workspace.import_paths(write_clip(tmp_path / "clip", 0, range(60)), size=SIZE)
    workspace.build_splits()
    splits = get_splits_by_name(workspace)
    for position in range(55):
        nearby_splits = {splits[str(other)] for other in range(position, position + 6)}
        assert len(nearby_splits - {"withheld"}) <= 1
    assert set(splits.values()) == {"train", "val", "test", "withheld"}


def test_build_splits_divides_numbered_unrelated_photos(workspace, tmp_path):
    workspace.import_paths(write_scenes(tmp_path / "set", range(100)), size=SIZE)
    summary = workspace.build_splits().summary
    assert summary.split_counts == {"train": 63, "val": 7, "test": 30}
    assert summary.split_kind == "frame by frame"


@pytest.mark.parametrize(
    "template",
    ["frame_{seconds}", "left-{seconds}500_color", "VID_2025030{clip}_143010_{position}"],
)
def test_build_splits_groups_by_time_inside_name(workspace, tmp_path, template):
    clips_by_name = {}
    for index in range(45):
        clip, position = index // 5 + 1, index % 5
        seconds = 1_700_000_000 + 1000 * clip + position
        name = template.format(clip=clip, position=position, seconds=seconds)
        write_frame(tmp_path / "set", name, make_view(index))
        clips_by_name[name] = clip
    workspace.import_paths(tmp_path / "set", size=SIZE)
    workspace.build_splits()
    splits = get_splits_by_name(workspace)
    assert len({(clips_by_name[name], split) for name, split in splits.items()}) == 9


def test_build_splits_cuts_video_whose_frames_share_one_time(workspace, tmp_path):
    workspace.import_paths(
        write_scenes(tmp_path / "set", range(30), "VID_20250301_143010_"), size=SIZE
    )
    assert workspace.build_splits().summary.split_counts.keys() >= {"train", "val", "test"}


@pytest.mark.parametrize("template", ["room{image}_jpg.rf.{copy:032x}", "room{image}_aug{copy}"])
def test_build_splits_keeps_augmented_copies_together(workspace, tmp_path, template):
    images_by_name = {}
    for index in range(60):
        name = template.format(image=index // 3, copy=index)
        write_frame(tmp_path / "set", name, make_view(index))  # Only the names relate them.
        images_by_name[name] = index // 3
    workspace.import_paths(tmp_path / "set", size=SIZE)
    workspace.build_splits()
    splits = get_splits_by_name(workspace)
    assert len({(images_by_name[name], split) for name, split in splits.items()}) == 20


def test_group_frames_separates_simulated_from_real_frames():
    records = [
        make_record(index, timestamp=float(index), simulated=index % 2) for index in range(6)
    ]
    groups = [[record.id for record in group] for group in group_frames(records)]
    assert sorted(groups) == [["0", "2", "4"], ["1", "3", "5"]]


def test_build_splits_links_few_frames_of_nyu_glass(workspace, real_data, tmp_path):
    for path in sorted(real_data.glob("nyu-glass/train/image/*"))[:100]:
        (tmp_path / "set").mkdir(exist_ok=True)
        (tmp_path / "set" / path.name).symlink_to(path)
    workspace.import_paths(tmp_path / "set", size=(160, 120))
    records = workspace.build_splits().snapshot.records
    assert len(np.unique([record.group for record in records])) >= 95


def test_build_splits_keeps_clips_of_alternating_cameras_whole(workspace, tmp_path):
    for clip in range(CLIP_COUNT):
        for camera in range(2):
            names = [f"{position}_view{camera}" for position in range(CLIP_LENGTH)]
            write_clip(tmp_path / f"set/clip{clip}", 2 * clip + camera, names)
    workspace.import_paths(tmp_path / "set", size=SIZE)
    records = workspace.build_splits().snapshot.records
    assert len({record.group for record in records}) == CLIP_COUNT


def test_build_splits_keeps_clip_with_blank_frame_whole(workspace, tmp_path):
    for clip in range(CLIP_COUNT):
        directory = write_clip(tmp_path / f"set/clip{clip}", clip, range(0, 2 * CLIP_LENGTH, 2))
        write_frame(directory, 2 * clip + 1, np.full_like(make_view(0), clip))
    workspace.import_paths(tmp_path / "set", size=SIZE)
    records = workspace.build_splits().snapshot.records
    assert len({record.group for record in records}) == CLIP_COUNT


def test_build_splits_keeps_clips_with_equal_names_and_copies_whole(workspace, tmp_path):
    for clip in range(CLIP_COUNT):
        directory = write_clip(tmp_path / f"set/clip{clip}", clip, range(4))
        for position in range(4):
            write_frame(directory, f"{position}_flip", make_view(100 + 4 * clip + position))
    workspace.import_paths(tmp_path / "set", size=SIZE)
    groups = [record.group for record in workspace.build_splits().snapshot.records]
    assert [len(set(groups[start : start + 8])) for start in range(0, 80, 8)] == [1] * CLIP_COUNT
    assert len(set(groups)) == CLIP_COUNT


def test_build_splits_groups_frames_named_after_their_video(workspace, tmp_path):
    for index in range(40):
        name = f"clip{index // 4}_mp4-{index % 4}_jpg.rf.{index:032x}"
        write_frame(tmp_path / "set", name, make_view(index))
    workspace.import_paths(tmp_path / "set", size=SIZE)
    records = workspace.build_splits().snapshot.records
    assert len({(record.name.partition("_")[0], record.group) for record in records}) == 10
