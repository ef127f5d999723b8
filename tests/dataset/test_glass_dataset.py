import shutil
import subprocess
import sys

import numpy as np
import pytest

from mjuglass import InvalidInputError, NotFoundError
from mjuglass.core import NextStep
from tests.helpers import (
    HEIGHT,
    SIZE,
    WIDTH,
    assert_sample_equal,
    make_box_shape,
    make_frame,
    requires_torch,
    write_image_set,
    write_labelme,
)

FRAME_COUNT = 40
READ_SCRIPT = """
import sys, mjuglass
print(mjuglass.GlassDataset(sys.argv[1])[0]["rgb"].shape, "torch" in sys.modules)
"""


@pytest.fixture
def filtered_data(split_template):
    """The six test frames of the second camera."""
    return split_template.load_dataset("test", camera="cam2")


def read_batches_in_workers(data, start_method):
    from torch.utils.data import DataLoader

    return list(DataLoader(data, batch_size=8, num_workers=2, multiprocessing_context=start_method))


def assert_batches_have_original_frames(batches):
    for array_index, key in enumerate(("rgb", "depth", "mask")):
        actual = np.concatenate([batch[key].numpy() for batch in batches])
        expected = [make_frame(seed)[array_index] for seed in range(FRAME_COUNT)]
        np.testing.assert_array_equal(actual, expected)


@requires_torch
@pytest.mark.parametrize(
    ("start_method", "cache"), [("fork", False), ("fork", True), ("spawn", True)]
)
def test_workers_read_revision_at_open(split_workspace, tmp_path, start_method, cache):
    data = split_workspace.load_dataset(cache=cache)
    annotation = write_labelme(tmp_path / f"{data[0]['id']}.json", [make_box_shape(0, 0, 3, 3)])
    split_workspace.import_annotations(annotation)
    split_workspace.remove_frames(data.records[1].id)
    assert_batches_have_original_frames(read_batches_in_workers(data, start_method))


@requires_torch
@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_cache_is_shared_with_workers(split_workspace, start_method):
    data = split_workspace.load_dataset(cache=True)
    read_batches_in_workers(data, start_method)
    shutil.rmtree(split_workspace.paths.dataset / "shards")
    assert_sample_equal(data[39], *make_frame(39))


def test_load_dataset_filters_by_split_and_camera(filtered_data):
    assert filtered_data.frames[["split", "camera"]].to_numpy().tolist() == [["test", "cam2"]] * 6


def test_load_dataset_applies_transform(split_template):
    data = split_template.load_dataset(transform=lambda sample: sample["mask"].sum())
    assert data[0] == (WIDTH // 2) * (HEIGHT // 2)


@pytest.fixture
def partly_labeled_workspace(workspace, tmp_path):
    write_image_set(tmp_path / "set/train", [1])
    write_image_set(tmp_path / "set/train", [2], ["image"])
    workspace.import_paths(tmp_path / "set", size=SIZE)
    return workspace


@pytest.mark.parametrize("arguments", [{"split": "train"}, {"labeled_only": True}])
def test_load_dataset_omits_unlabeled_frames(partly_labeled_workspace, arguments):
    assert partly_labeled_workspace.load_dataset(**arguments).frames["name"].tolist() == ["0001"]


def test_frame_table_has_nan_for_unknown_timestamp(partly_labeled_workspace):
    assert partly_labeled_workspace.load_dataset().frames["timestamp"].isna().all()


def test_load_dataset_rejects_unknown_split(split_template):
    with pytest.raises(InvalidInputError, match="Did you mean 'train'"):
        split_template.load_dataset("trian")


def test_load_dataset_rejects_unknown_camera(split_template):
    with pytest.raises(NotFoundError, match="has no camera 'cam3'"):
        split_template.load_dataset(camera="cam3")


@pytest.mark.parametrize(
    ("split", "next_step"),
    [("test", NextStep.BUILD_SPLITS), ("difficult", NextStep.MINE_DIFFICULT)],
)
def test_load_dataset_rejects_empty_split(partly_labeled_workspace, split, next_step):
    with pytest.raises(NotFoundError) as error_info:
        partly_labeled_workspace.load_dataset(split)
    assert error_info.value.next_step is next_step


def test_load_dataset_rejects_workspace_without_dataset(workspace):
    with pytest.raises(NotFoundError) as error_info:
        workspace.load_dataset()
    assert error_info.value.next_step is NextStep.IMPORT_FRAMES


def test_getitem_rejects_index_out_of_range(filtered_data):
    with pytest.raises(IndexError):
        filtered_data[6]


def test_getitem_accepts_frame_id(split_template, filtered_data):
    frame_id = filtered_data.records[2].id
    seed = split_template.load_dataset().frames["id"].tolist().index(frame_id)
    sample = filtered_data[frame_id]
    assert sample["id"] == frame_id
    assert_sample_equal(sample, *make_frame(seed))


def test_getitem_rejects_id_of_other_split(split_template):
    frame_id = split_template.load_dataset("train").records[0].id
    with pytest.raises(NotFoundError) as error_info:
        split_template.load_dataset("test")[frame_id]
    assert error_info.value.reason == f"the test split has no frame '{frame_id}'."


def test_read_batch_stacks_samples_by_index_or_id(filtered_data):
    frame_ids = filtered_data.frames["id"]
    batch = filtered_data.read_batch([3, -1, frame_ids[0]])
    assert batch["id"] == frame_ids[[3, 5, 0]].tolist()
    np.testing.assert_array_equal(batch["depth"][1], filtered_data[5]["depth"])


def test_dataset_read_does_not_import_torch(split_template):
    command = [sys.executable, "-c", READ_SCRIPT, split_template.directory]
    assert subprocess.check_output(command, text=True) == "(48, 64, 3) False\n"
