import shutil

import numpy as np
import pytest

from mjuglass.importers import download
from tests.helpers import (
    SIZE,
    SIZE_OPTION,
    CommandRunner,
    make_frame,
    make_scene_frame,
    save_image,
    write_image_set,
    write_tum_sequence,
)
from tests.importers.helpers import MIRROR_FRAME_COUNT, serve_mirror

_, DEPTH, MASK = make_frame(1)
VIEW_COUNT = 3
FRAMES_PER_VIEW = 2
CAMERA_COUNT = 2
RECORDED_FRAME_COUNT = VIEW_COUNT * FRAMES_PER_VIEW * CAMERA_COUNT


@pytest.fixture
def image_set(tmp_path):
    return write_image_set(tmp_path / "set", [1, 2])


@pytest.fixture(scope="module")
def recordings_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("recorded")
    views = [make_scene_frame(seed) for seed in range(VIEW_COUNT)]
    frames = [view for view in views for _ in range(FRAMES_PER_VIEW)]
    source = f"replay:{write_tum_sequence(directory / 'tum', frames)}"
    CommandRunner(directory)("capture", "--source", source, "--no-raw")
    return directory / "recordings"


@pytest.fixture
def server(tmp_path, monkeypatch):
    with serve_mirror(tmp_path, monkeypatch) as server:
        yield server


def test_import_prints_counts_and_skipped_files(cli, image_set):
    (image_set / "notes.txt").write_text("notes")
    (image_set / "depth/0002.png").unlink()
    assert cli("import", image_set, *SIZE_OPTION).splitlines() == [
        "Added 2 frames (1 without depth).",
        "Files used: 5.",
        f"Skipped 1 (not an image): {image_set / 'notes.txt'}",
    ]


def test_import_json_has_counts_and_diagnostics(cli, tmp_path):
    write_image_set(tmp_path / "set/train", [1, 2])
    write_image_set(tmp_path / "set/test", [2])
    unmatched_mask = save_image(tmp_path / "set/test/mask/unmatched.png", MASK * 255)
    document = cli.run_json("import", tmp_path / "set", *SIZE_OPTION)
    (warning,) = document.pop("notes")
    assert "same image is in train and test" in warning
    assert document == {
        "added": 2,
        "updated": 0,
        "already_there": 1,
        "removed_earlier": 0,
        "split_conflicts": 0,
        "dropped": {},
        "traits": {"in a given split": 2},
        "skipped": {"mask without an image": [str(unmatched_mask)]},
        "failed": [],
        "files_used": 9,
        "seconds_lost": 0,
    }


def test_import_json_counts_removed_frames(cli, workspace, image_set):
    workspace.import_paths(image_set, size=SIZE)
    workspace.remove_frames("0001")
    assert cli.run_json("import", image_set)["removed_earlier"] == 1


def test_import_exits_with_1_after_invalid_file(cli, image_set):
    path = save_image(image_set / "depth/0001.png", DEPTH[:40])
    document = cli.run_json("import", image_set, *SIZE_OPTION, status=1)
    assert document["added"] == 1
    (failure,) = document["failed"]
    assert failure.startswith(f"{path}: is 64×40, but its image is 64×48")
    assert "'mjuglass align'" in failure


def test_import_exits_with_error_on_interrupt(cli, image_set, monkeypatch):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("mjuglass.importers.encoding.encode_images", raise_interrupt)
    assert "Traceback" not in cli.run_failing("import", image_set)


def test_import_size_option_sets_frame_size(cli, image_set):
    cli("import", image_set, "--size", "32x24")
    assert cli.load_dataset()[0]["rgb"].shape == (24, 32, 3)


def test_import_depth_unit_option_scales_depth(cli, image_set):
    cli("import", image_set, *SIZE_OPTION, "--depth-unit-mm", 0.5)
    np.testing.assert_array_equal(cli.load_dataset()[0]["depth"], np.rint(DEPTH * 0.5))


def test_import_no_depth_option_skips_depth(cli, image_set):
    document = cli.run_json("import", image_set, *SIZE_OPTION, "--no-depth")
    assert len(document["skipped"]["left out by --no-depth"]) == 2
    assert not cli.load_dataset().frames["has_depth"].any()


def test_import_glass_value_option_is_repeatable(cli, image_set):
    save_image(image_set / "mask/0001.png", MASK)
    cli("import", image_set, *SIZE_OPTION, "--glass-value", 1, "--glass-value", 255)
    masks = [sample["mask"] for sample in cli.load_dataset()]
    np.testing.assert_array_equal(masks, [MASK, make_frame(2)[2]])


def test_import_error_suggests_depth_unit_option(cli, image_set):
    path = save_image(image_set / "depth/0001.png", (DEPTH // 20).astype(np.uint8))
    output = cli.run_failing("import", image_set)
    assert str(path) in output
    assert "--depth-unit-mm" in output


def test_import_error_suggests_glass_value_option(cli, image_set):
    save_image(image_set / "mask/0001.png", MASK)
    assert "--glass-value" in cli.run_failing("import", image_set)


def test_import_without_paths_takes_keyframes_of_recordings(cli, recordings_directory):
    shutil.copytree(recordings_directory, cli.root / "recordings")
    document = cli.run_json("import", *SIZE_OPTION)
    assert document["added"] == VIEW_COUNT * CAMERA_COUNT
    unselected_count = RECORDED_FRAME_COUNT - document["added"]
    assert document["dropped"] == {"a sharper frame shows the same view": unselected_count}


def test_import_target_option_limits_frame_count(cli, recordings_directory):
    document = cli.run_json("import", recordings_directory, "--target", 4, *SIZE_OPTION)
    assert document["added"] == 4
    assert document["dropped"] == {"beyond --target 4": RECORDED_FRAME_COUNT - 4}


def test_import_all_frames_option_takes_every_frame(cli, recordings_directory):
    document = cli.run_json("import", recordings_directory, "--all-frames", *SIZE_OPTION)
    assert document["added"] == RECORDED_FRAME_COUNT


def test_import_rejects_all_frames_with_target(cli, image_set):
    output = cli.run_failing("import", image_set, "--all-frames", "--target", 4)
    assert "--all-frames or --target, not both" in output


def test_download_json_has_import_counts(cli, server):
    assert cli.run_json("download", "mju-glass")["added"] == MIRROR_FRAME_COUNT


def test_download_from_option_replaces_published_url(cli, server, monkeypatch):
    dataset = download.PUBLISHED_DATASETS["mju-glass"]._replace(base_url=f"{server.url}/missing")
    monkeypatch.setitem(download.PUBLISHED_DATASETS, "mju-glass", dataset)
    assert "answered 404" in cli.run_failing("download", "mju-glass")
    assert "Added 4 frames" in cli("download", "mju-glass", "--from", server.url)
