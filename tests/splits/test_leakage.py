import numpy as np
import pytest

from mjuglass import Workspace
from mjuglass.splits import Relation
from tests.helpers import SIZE
from tests.splits.helpers import (
    get_splits_by_name,
    list_scene_splits,
    make_view,
    store_splits,
    write_clip,
    write_frame,
    write_scenes,
)

SCENES = range(40)
START_TIMESTAMP = 1_700_000_000


def export_split_set(directory, **split_options):
    workspace = Workspace(directory.with_suffix(".workspace"))
    workspace.import_paths(directory, size=SIZE)
    workspace.build_splits(**split_options)
    return workspace.export_dataset("hdf5", directory.with_suffix(".h5")).path


@pytest.fixture
def originals(tmp_path):
    return write_scenes(tmp_path / "originals", SCENES)


@pytest.fixture
def copies(tmp_path):
    return write_scenes(tmp_path / "copies", SCENES, "copy", np.fliplr, ".jpg")


def test_build_splits_withholds_leaks_between_merged_exports(workspace, originals, copies):
    workspace.import_paths([export_split_set(originals), export_split_set(copies)])
    assert max(map(len, list_scene_splits(workspace))) == 2
    workspace.build_splits()
    assert set(map(len, list_scene_splits(workspace))) == {1}


def test_build_splits_withholds_leaks_of_restored_frames(workspace, originals, copies):
    workspace.import_paths(originals, size=SIZE)
    workspace.build_splits()
    test_ids = [record.id for record in workspace.load_dataset("test").records][1:]
    workspace.remove_frames(test_ids)
    workspace.import_paths(copies)
    workspace.build_splits()
    workspace.restore_frames(test_ids)
    assert max(map(len, list_scene_splits(workspace))) == 2
    workspace.build_splits()
    assert set(map(len, list_scene_splits(workspace))) == {1}


def test_build_splits_withholds_new_test_frames_instead_of_trained_ones(
    workspace, originals, tmp_path
):
    workspace.import_paths(originals, size=SIZE)
    workspace.build_splits()
    old_splits = get_splits_by_name(workspace)
    write_scenes(tmp_path / "more/test", SCENES, "copy", suffix=".jpg")
    workspace.import_paths(tmp_path / "more")
    workspace.build_splits()
    assert get_splits_by_name(workspace).items() >= old_splits.items()
    assert set(map(len, list_scene_splits(workspace))) == {1}


def test_build_splits_keeps_near_duplicates_of_random_split(workspace, originals, copies):
    workspace.import_paths([originals, copies], size=SIZE)
    assert "withheld" not in workspace.build_splits(random=True).summary.split_counts
    assert max(map(len, list_scene_splits(workspace))) == 2


def test_build_splits_checks_random_export_against_other_sources(workspace, originals, copies):
    workspace.import_paths([export_split_set(originals, random=True), export_split_set(copies)])
    workspace.build_splits()
    assert set(map(len, list_scene_splits(workspace))) == {1}


def test_build_splits_withholds_augmented_copy_of_imported_test_frame(workspace, tmp_path):
    write_scenes(tmp_path / "set/train", range(10))
    write_frame(tmp_path / "set/test", f"hall_jpg.rf.{1:032x}", make_view(20))
    write_frame(tmp_path / "set/train", f"hall_jpg.rf.{2:032x}", make_view(21))
    workspace.import_paths(tmp_path / "set", size=SIZE)
    duplicates = workspace.build_splits().withheld_duplicates
    assert [(item.original_split, item.relation) for item in duplicates] == [
        ("test", Relation.AUGMENTED_COPY)
    ]


def test_build_splits_separates_sequence_that_was_split_frame_by_frame(workspace, tmp_path):
    write_clip(tmp_path / "set/clip", 0, range(20))
    workspace.import_paths(write_scenes(tmp_path / "set/photos", range(1, 10)).parent, size=SIZE)
    splits = {0: "test", 1: "train", 28: "val"}
    store_splits(workspace, lambda index: splits.get(index, "train"), "frame by frame")
    workspace.build_splits()
    splits_by_name = get_splits_by_name(workspace)
    assert [splits_by_name[str(position)] for position in range(7)] == (
        ["test"] + ["withheld"] * 5 + ["train"]
    )


def test_build_splits_separates_sequences_of_merged_exports(workspace, tmp_path):
    """Two exports have alternate frames of the same sequences, and split them differently."""
    for index in range(120):
        timestamp = START_TIMESTAMP + 1000 * (index // 6) + index % 6
        write_frame(tmp_path / f"set{index % 2}", timestamp, make_view(index))
    workspace.import_paths([export_split_set(tmp_path / f"set{number}") for number in range(2)])
    workspace.build_splits()
    splits = get_splits_by_name(workspace)
    assert "withheld" in splits.values()
    pairs = {(int(name) // 1000, split) for name, split in splits.items() if split != "withheld"}
    assert len(pairs) == 20


def test_build_splits_adds_frame_to_split_of_removed_sequence(populated_workspace, tmp_path):
    populated_workspace.build_splits()
    record = populated_workspace.load_dataset("val").records[0]
    populated_workspace.remove_frames(split="val")
    write_frame(tmp_path / "late", f"{record.timestamp + 5:.6f}", make_view(0))
    populated_workspace.import_paths(tmp_path / "late")
    assert populated_workspace.build_splits().summary.split_counts["val"] == 1


def test_build_splits_writes_nothing_if_frames_are_unchanged(populated_workspace):
    revision = populated_workspace.build_splits().snapshot.revision
    assert populated_workspace.build_splits().snapshot.revision == revision


def test_build_splits_describes_each_source(workspace, mju_set, tmp_path):
    write_scenes(tmp_path / "public/train", range(20))
    write_scenes(tmp_path / "public/test", range(20, 25))
    workspace.import_paths(tmp_path / "public", size=SIZE)
    assert workspace.build_splits().summary.split_kind == "as imported"
    workspace.import_paths(mju_set)
    assert workspace.build_splits().summary.split_kind == "mju: by time group; public: as imported"


def test_build_splits_withholds_only_unlabeled_frame_of_split(workspace, tmp_path):
    for split, scenes in {"train": [0, 1], "val": [2], "test": [3]}.items():
        write_scenes(tmp_path / "set" / split, scenes)
    write_scenes(tmp_path / "set/val", [3], "copy", np.fliplr)
    (tmp_path / "set/val/mask/copy3.png").unlink()
    workspace.import_paths(tmp_path / "set", size=SIZE)
    workspace.build_splits()
    assert get_splits_by_name(workspace)["copy3"] == "withheld"


def test_build_splits_applies_imported_lists_only_to_their_source(
    populated_workspace, originals, tmp_path
):
    populated_workspace.build_splits()
    (id_list := tmp_path / "test.txt").write_text("scene0\nscene1")
    populated_workspace.import_paths(export_split_set(originals, id_lists={"test": id_list}))
    name = f"{populated_workspace.load_dataset('test').records[0].timestamp + 5:.6f}"
    populated_workspace.import_paths(write_scenes(tmp_path / "late", [50], f"{name}_"))
    populated_workspace.build_splits()
    assert get_splits_by_name(populated_workspace)[f"{name}_50"] == "test"


def test_build_splits_keeps_random_source_beside_imported_split(workspace, tmp_path):
    write_scenes(tmp_path / "set", range(10), "copy", np.fliplr)
    workspace.import_paths(write_scenes(tmp_path / "set", range(10)), size=SIZE)
    workspace.build_splits(random=True)
    write_scenes(tmp_path / "public/train", [20])
    workspace.import_paths([tmp_path / "public", write_scenes(tmp_path / "set", [21])])
    assert "withheld" not in workspace.build_splits().summary.split_counts
