from pathlib import Path

import numpy as np
import pytest

from mjuglass import Workspace
from mjuglass.core import IGNORE, SkipReason
from tests.helpers import (
    SIZE,
    START_TIMESTAMP,
    assert_sample_equal,
    make_frame,
    save_image,
    write_image_set,
    write_mju_set,
)
from tests.importers.helpers import write_mju_archives

pytestmark = pytest.mark.filterwarnings("error::mjuglass.IncompleteResultWarning")

# The path patterns of color, depth and mask.
LAYOUTS = {
    "GDD": ("train/image/{}.png", None, "train/mask/{}.png"),
    "GW-Depth": ("images/{}.png", "depth/{}.png", "segmentation/{}.png"),
    "RGB-D GSD": ("test/images/{}.png", "test/depths/{}.png", "test/masks/{}.png"),
    "Trans10K": ("validation/easy/images/{}.png", None, "validation/easy/masks/{}_mask.png"),
    "role before split": ("Images/Train/{}.PNG", "Depth/Train/{}.png", "Masks/Train/{}.png"),
    "split with role": ("train_images/{}.png", "train_depth_png/{}.png", "train_masks/{}.png"),
    "role suffix": ("{}.png", "{}_depth.png", "{}_mask.png"),
    "role prefix": ("color_{}.png", "depth_{}.tiff", None),
    "color only": ("{}.bmp", None, None),
}
RGB, DEPTH, MASK = make_frame(1)
MJU_FRAME_COUNT = 8


@pytest.fixture
def mju_archives(tmp_path):
    """Three zip files in `tmp_path / "archives"`, of the image set in `tmp_path / "mju"`."""
    return write_mju_archives(write_mju_set(tmp_path / "mju", groups=2), tmp_path / "archives")


def write_layout(directory, patterns):
    """Write one frame, among system files and a text file."""
    for pattern, pixels in zip(patterns, (RGB, DEPTH, MASK * 255), strict=True):
        if pattern:
            path = save_image(directory / pattern.format("a.1"), pixels)
            path.with_name(f"._{path.name}").write_bytes(b"resource fork")
            path.with_name("Thumbs.db").write_bytes(b"")
    save_image(directory / "__MACOSX/b.png", RGB)
    (directory / "notes.txt").write_text("notes")
    return directory


def test_import_matches_files_across_mju_archives(workspace, mju_archives):
    assert workspace.import_paths(mju_archives, size=SIZE).added_count == MJU_FRAME_COUNT
    for seed, sample in enumerate(workspace.load_dataset()):
        assert_sample_equal(sample, *make_frame(seed))


def test_import_parses_camera_and_timestamp_of_mju_names(workspace, mju_archives):
    workspace.import_paths(mju_archives, size=SIZE)
    frames = workspace.load_dataset().frames
    assert frames["camera"].tolist() == ["cam1", "cam2"] * 4
    assert frames["timestamp"][0] == START_TIMESTAMP


@pytest.mark.parametrize("directory_name", ["mju", "archives"])
def test_import_of_unpacked_or_renamed_archives_gives_same_frames(
    workspace, mju_archives, tmp_path, directory_name
):
    workspace.import_paths(mju_archives, size=SIZE)
    (tmp_path / "archives/depth.zip").rename(tmp_path / "archives/depth (1).zip")
    assert workspace.import_paths(tmp_path / directory_name).existing_count == MJU_FRAME_COUNT
    other_workspace = Workspace(tmp_path / "other")
    other_workspace.import_paths(tmp_path / directory_name, size=SIZE)
    assert other_workspace.load_dataset().fingerprint == workspace.load_dataset().fingerprint


@pytest.mark.parametrize("patterns", LAYOUTS.values(), ids=LAYOUTS)
def test_import_matches_files_of_layout(workspace, tmp_path, patterns):
    workspace.import_paths(write_layout(tmp_path / "set", patterns), size=SIZE)
    _, depth_pattern, mask_pattern = patterns
    expected_depth = DEPTH if depth_pattern else np.zeros_like(DEPTH)
    expected_mask = MASK if mask_pattern else np.full_like(MASK, IGNORE)
    data = workspace.load_dataset()
    (sample,) = data
    assert_sample_equal(sample, RGB, expected_depth, expected_mask)
    assert data.frames["has_depth"][0] == bool(depth_pattern)
    assert data.frames["labelled"][0] == bool(mask_pattern)


@pytest.mark.parametrize("patterns", LAYOUTS.values(), ids=LAYOUTS)
def test_import_reports_each_file_as_used_or_skipped(workspace, tmp_path, patterns):
    directory = write_layout(tmp_path / "set", patterns)
    diagnostics = workspace.import_paths(directory, size=SIZE).diagnostics
    skipped_count = sum(map(len, diagnostics.skipped.values()))
    file_count = sum(map(Path.is_file, directory.rglob("*")))
    assert diagnostics.used_file_count + skipped_count == file_count


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("mask/unmatched.png", SkipReason.MASK_WITHOUT_IMAGE),
        ("edge/0001.png", SkipReason.OUTSIDE_ROLE_DIRECTORIES),
    ],
)
def test_import_skips_image_file_of_no_frame(workspace, tmp_path, name, reason):
    directory = write_image_set(tmp_path / "set/test", [1])
    path = save_image(directory / name, MASK * 255)
    result = workspace.import_paths(tmp_path / "set", size=SIZE)
    assert result.added_count == 1
    assert result.diagnostics.skipped == {reason: (str(path),)}


def test_import_takes_splits_from_separate_paths(workspace, tmp_path):
    train_directory = write_image_set(tmp_path / "a/train2017", [0])
    test_directory = write_image_set(tmp_path / "b/test", [1])
    workspace.import_paths([train_directory, test_directory], size=SIZE)
    assert workspace.load_dataset().frames["split"].tolist() == ["train", "test"]


@pytest.mark.parametrize("stem", ["1700000000000", "1700000000000000000", "IMG_20231114_221320"])
def test_import_parses_timestamp_in_name(workspace, tmp_path, stem):
    workspace.import_paths(save_image(tmp_path / f"set/{stem}.png", RGB), size=SIZE)
    assert workspace.load_dataset().frames["timestamp"][0] == 1_700_000_000


@pytest.mark.parametrize("prefix", ["image", "img", "frame"])
def test_import_matches_prefixed_color_with_prefixed_mask(workspace, tmp_path, prefix):
    rgb, depth, mask = make_frame(1)
    save_image(tmp_path / f"set/images/{prefix}_001.png", rgb)
    save_image(tmp_path / "set/depth/depth_001.png", depth)
    save_image(tmp_path / "set/masks/mask_001.png", mask * 255)
    workspace.import_paths(tmp_path / "set", size=SIZE)
    assert_sample_equal(workspace.load_dataset()[0], rgb, depth, mask)
