import numpy as np
import pytest

from mjuglass import DataLeakageError, Workspace
from tests.helpers import SIZE, make_scene_frame, save_image
from tests.splits.helpers import make_view, write_frame, write_scenes
from tests.workspace.helpers import MINIMAL_RECIPE, copy_workspace, create_workspace, list_frame_ids


def write_scene_set(directory, name_prefix, image_suffix):
    for seed in range(12):
        rgb, _ = make_scene_frame(seed)
        save_image(directory / f"image/{name_prefix}{seed}{image_suffix}", rgb, quality=95)
        save_image(directory / f"mask/{name_prefix}{seed}.png", rgb[..., 0] > 150)
    return directory


@pytest.fixture
def leaked_run(populated_workspace):
    """A run whose workspace was split again, without the frames of the first test split."""
    run = populated_workspace.train_model("pspnet-rgb", recipe=MINIMAL_RECIPE)
    populated_workspace.remove_frames(split="test")
    populated_workspace.build_splits(reset=True)
    return run


def test_evaluate_run_rejects_training_frames(workspace, leaked_run):
    with pytest.raises(DataLeakageError, match="was trained on") as error_info:
        workspace.evaluate_run(leaked_run)
    assert error_info.value.frame_ids == tuple(list_frame_ids(workspace, "test"))
    assert error_info.value.location == str(leaked_run.directory)


def test_train_model_rejects_init_that_was_trained_on_test_frames(workspace, leaked_run):
    with pytest.raises(DataLeakageError):
        workspace.train_model("pspnet-rgb", recipe=MINIMAL_RECIPE, init=leaked_run)


def test_evaluate_run_rejects_resized_and_recompressed_training_frames(workspace, tmp_path):
    workspace.import_paths(write_scene_set(tmp_path / "png", "", ".png"), size=SIZE)
    run = workspace.train_model("unet-rgb", recipe=MINIMAL_RECIPE)
    other_workspace = Workspace(tmp_path / "other")
    other_workspace.import_paths(write_scene_set(tmp_path / "jpeg", "x", ".jpg"), size=(160, 120))
    other_workspace.build_splits(random=True)
    with pytest.raises(DataLeakageError, match="was trained on"):
        other_workspace.evaluate_run(run)


@pytest.fixture(scope="module")
def trained_workspace(tmp_path_factory):
    directory = tmp_path_factory.mktemp("scenes")
    for split, scenes in {"train": range(8), "val": [8, 9], "test": [10, 11]}.items():
        write_scenes(directory / split, scenes)
    workspace = create_workspace(tmp_path_factory, directory)
    workspace.train_model("pspnet-rgb", recipe=MINIMAL_RECIPE)
    return workspace


@pytest.fixture
def run(trained_workspace, workspace):
    """The name of a run in `workspace` that was trained on scenes 0 to 9."""
    return copy_workspace(trained_workspace, workspace).list_runs()["name"][0]


def import_test_copy(workspace, directory, scene_index=3):
    write_scenes(directory / "copies/test", [scene_index], "copy", np.fliplr, ".jpg")
    workspace.import_paths(directory / "copies", size=SIZE)


def test_evaluate_run_rejects_copy_in_own_workspace(workspace, run, tmp_path):
    import_test_copy(workspace, tmp_path)
    with pytest.raises(DataLeakageError) as error_info:
        workspace.evaluate_run(run)
    assert [frame_id.partition("-")[0] for frame_id in error_info.value.frame_ids] == ["copy3"]


def test_evaluate_run_scores_test_once_copy_is_withheld(workspace, run, tmp_path):
    import_test_copy(workspace, tmp_path)
    workspace.build_splits()
    assert workspace.evaluate_run(run).frame_count == 2


@pytest.mark.parametrize("split", ["train", "val"])
def test_evaluate_run_scores_training_splits_despite_leak(workspace, run, tmp_path, split):
    import_test_copy(workspace, tmp_path)
    assert workspace.evaluate_run(run, split=split).split == split


@pytest.mark.parametrize("purge", [False, True])
def test_evaluate_run_rejects_copy_of_removed_training_frame(workspace, run, tmp_path, purge):
    workspace.remove_frames("scene3", purge=purge)
    import_test_copy(workspace, tmp_path)
    workspace.build_splits()
    with pytest.raises(DataLeakageError):
        workspace.evaluate_run(run)


def test_evaluate_run_rejects_copy_of_frame_of_parent_run(workspace, run, tmp_path):
    other_workspace = Workspace(tmp_path / "other")
    other_workspace.import_paths(write_scenes(tmp_path / "set", range(20, 35)), size=SIZE)
    parent = workspace.paths.runs / run
    child = other_workspace.train_model("pspnet-rgb", recipe=MINIMAL_RECIPE, init=parent)
    other_workspace.evaluate_run(child)
    import_test_copy(other_workspace, tmp_path)
    other_workspace.build_splits()
    with pytest.raises(DataLeakageError):
        other_workspace.evaluate_run(child)


def test_evaluate_run_scores_random_split_with_near_duplicates(workspace, tmp_path):
    write_scenes(tmp_path / "set", range(10))
    workspace.import_paths(write_scenes(tmp_path / "set", range(10), "copy", np.fliplr), size=SIZE)
    workspace.build_splits(random=True)
    result = workspace.evaluate_run(workspace.train_model("pspnet-rgb", recipe=MINIMAL_RECIPE))
    assert "near copies" in result.split_kind


def test_run_benchmark_rejects_unavoidable_leak_before_training(workspace, tmp_path):
    write_scenes(tmp_path / "set/train", [0, 1])
    write_scenes(tmp_path / "set/val", [2])
    write_scenes(tmp_path / "set/test", [0, 1], "copy", np.fliplr)
    workspace.import_paths(tmp_path / "set", size=SIZE)
    with pytest.raises(DataLeakageError, match="would be empty"):
        workspace.run_benchmark("pspnet-rgb", recipe=MINIMAL_RECIPE)
    assert workspace.list_runs().empty


def test_evaluate_run_rejects_augmented_copy_of_purged_frame(workspace, run, tmp_path):
    write_frame(tmp_path / "copies/test", "scene3_rot180", make_view(3)[::-1, ::-1])
    workspace.import_paths(tmp_path / "copies")
    workspace.remove_frames("scene3", purge=True)
    with pytest.raises(DataLeakageError):
        workspace.evaluate_run(run)
