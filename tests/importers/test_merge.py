import shutil

import numpy as np
import pytest

from mjuglass import ResourceError
from mjuglass.dataset.storage import shards
from mjuglass.importers import encoding
from tests.dataset.helpers import list_shard_files
from tests.helpers import SIZE, assert_sample_equal, make_frame, save_image, write_image_set

pytestmark = pytest.mark.filterwarnings("error::mjuglass.IncompleteResultWarning")

RGB, DEPTH, MASK = make_frame(1)
BACKGROUND_VALUE = 1
GLASS_VALUE = 2
FRAME_COUNT = 40
FRAMES_PER_SHARD = 4
INTERRUPTED_FRAME_INDEX = 30


@pytest.fixture
def image_set(tmp_path):
    """One frame, whose mask image has `BACKGROUND_VALUE` and `GLASS_VALUE`."""
    directory = write_image_set(tmp_path / "set", [1])
    save_image(directory / "mask/0001.png", MASK + BACKGROUND_VALUE)
    return directory


def test_import_with_glass_values_corrects_mask(workspace, image_set):
    imports = [(GLASS_VALUE, MASK), (BACKGROUND_VALUE, 1 - MASK), (GLASS_VALUE, MASK)]
    for value, expected_mask in imports:
        workspace.import_paths(image_set, size=SIZE, glass_values=[value], depth_unit_mm=2)
        np.testing.assert_array_equal(workspace.load_dataset()[0]["mask"], expected_mask)


def test_import_without_depth_unit_keeps_corrected_depth(workspace, image_set):
    workspace.import_paths(image_set, size=SIZE, glass_values=[GLASS_VALUE], depth_unit_mm=2)
    workspace.import_paths(image_set, glass_values=[GLASS_VALUE])
    assert_sample_equal(workspace.load_dataset()[0], RGB, DEPTH * 2, MASK)


def test_import_keeps_image_of_two_splits_in_test(workspace, tmp_path):
    write_image_set(tmp_path / "set/train", [1, 2])
    write_image_set(tmp_path / "set/test", [2])
    result = workspace.import_paths(tmp_path / "set", size=SIZE)
    frames = workspace.load_dataset().frames.sort_values("name")
    assert frames[["name", "split"]].to_numpy().tolist() == [["0001", "train"], ["0002", "test"]]
    (warning,) = result.diagnostics.warnings
    assert "same image is in train and test" in warning.reason


@pytest.fixture
def multi_shard_set(tmp_path, monkeypatch):
    """An image set that fills ten shards."""
    monkeypatch.setattr(shards, "MAX_SHARD_FRAMES", FRAMES_PER_SHARD)
    return write_image_set(tmp_path / "set", range(FRAME_COUNT))


@pytest.fixture
def interrupted_workspace(workspace, multi_shard_set, monkeypatch):
    encode_images = encoding.encode_images
    interrupted_rgb, _, _ = make_frame(INTERRUPTED_FRAME_INDEX)

    def encode_or_interrupt(rgb, *arguments):
        if np.array_equal(rgb, interrupted_rgb):
            raise KeyboardInterrupt
        return encode_images(rgb, *arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(encoding, "encode_images", encode_or_interrupt)
        workspace.import_paths(multi_shard_set, size=SIZE)
    return workspace


def test_interrupted_import_adds_no_frames(interrupted_workspace):
    assert len(interrupted_workspace.load_dataset()) == 0


def test_resumed_import_encodes_only_unstored_frames(
    interrupted_workspace, multi_shard_set, monkeypatch
):
    encode_images = encoding.encode_images
    encoded_images = []

    def record_and_encode(rgb, *arguments):
        encoded_images.append(rgb.tobytes())
        return encode_images(rgb, *arguments)

    monkeypatch.setattr(encoding, "encode_images", record_and_encode)
    result = interrupted_workspace.import_paths(multi_shard_set, size=SIZE)
    assert result.added_count == FRAME_COUNT
    stored_count = INTERRUPTED_FRAME_INDEX // FRAMES_PER_SHARD * FRAMES_PER_SHARD
    expected = [make_frame(seed)[0].tobytes() for seed in range(stored_count, FRAME_COUNT)]
    assert sorted(encoded_images) == sorted(expected)


def test_import_checks_disk_space_before_first_shard(
    workspace, multi_shard_set, tmp_path, monkeypatch
):
    usable_bytes = 200_000  # More than one shard needs, and less than all of them.
    usage = shutil.disk_usage(tmp_path)._replace(free=encoding._DISK_RESERVE_BYTES + usable_bytes)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(ResourceError, match="needs about"):
        workspace.import_paths(multi_shard_set, size=SIZE)
    assert not list_shard_files(workspace)
