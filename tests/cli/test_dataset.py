import shutil
import subprocess
import sys

import pytest

from mjuglass import Workspace
from tests.dataset.helpers import (
    corrupt_chunk,
    get_catalog_path,
    list_shard_files,
    set_catalog_version,
)
from tests.helpers import SIZE, START_TIMESTAMP, write_image_set


@pytest.fixture(scope="module")
def template_directory(tmp_path_factory, mju_set):
    workspace = Workspace(tmp_path_factory.mktemp("template"))
    workspace.import_paths(mju_set, size=SIZE)
    return workspace.directory


@pytest.fixture
def data(workspace, template_directory):
    """The frames of `mju_set`, copied into the workspace of `cli`."""
    shutil.copytree(template_directory, workspace.directory)
    return workspace.load_dataset()


@pytest.fixture
def frame_ids(data):
    return [record.id for record in data.records]


def test_cli_import_does_not_load_numpy():
    script = "import sys, mjuglass.cli; assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_info_json_has_summary_and_next_command(cli, data):
    expected = {
        "frames": 40,
        "cameras": {"cam1": 20, "cam2": 20},
        "glass_percent": 25,
        "valid_depth_in_glass_percent": 0,
        "valid_depth_outside_glass_percent": 100,
        "splits": {},
        "next": "mjuglass build-split",
    }
    document = cli.run_json("info")
    assert {key: document[key] for key in expected} == expected


def test_info_prints_summary_and_next_command(cli, data):
    lines = cli("info").splitlines()
    assert lines[0].split() == ["Frames", "40", "at", "64×48"]
    assert lines[-1].split() == ["Next", "mjuglass", "build-split"]


def test_info_without_dataset_suggests_import_command(cli):
    assert "'mjuglass import'" in cli.run_failing("info")


def test_info_rejects_newer_format_version(cli, workspace, data):
    set_catalog_version(workspace, 2)
    assert "Upgrade mjuglass" in cli.run_failing("info")


@pytest.mark.parametrize(
    ("options", "expected_indices"),
    [
        (["--camera", "cam1", "--before", START_TIMESTAMP + 1.5], [0, 2]),
        (["--after", START_TIMESTAMP + 0.5, "--before", START_TIMESTAMP + 1.5], [2, 3]),
        (["--name", "1693272485.*", "--source", "mju"], [0, 1]),
    ],
)
def test_remove_filter_options_select_frames(cli, frame_ids, options, expected_indices):
    expected = [frame_ids[index] for index in expected_indices]
    assert cli.run_json("remove", *options)["ids"] == expected
    assert len(cli.load_dataset()) == 38


def test_remove_prints_frame_count(cli, frame_ids):
    assert cli("remove", *frame_ids[:2]) == "Removed 2 frames.\n"


def test_remove_dry_run_option_only_prints_ids(cli, frame_ids):
    assert cli("remove", "--dry-run", *frame_ids[:2]).splitlines() == frame_ids[:2]
    assert len(cli.load_dataset()) == 40


def test_remove_restore_option_restores_frames(cli, workspace, frame_ids):
    workspace.remove_frames(frame_ids[:2])
    assert cli("remove", "--restore", *frame_ids[:2]) == "Restored 2 frames.\n"
    assert len(cli.load_dataset()) == 40


def test_remove_restore_with_dry_run_only_lists_removed_frames(cli, workspace, frame_ids):
    workspace.remove_frames(frame_ids[:2])
    document = cli.run_json("remove", "--restore", "--camera", "cam1", "--dry-run")
    assert document["ids"] == frame_ids[:1]
    assert len(cli.load_dataset()) == 38


def test_remove_purge_option_lists_remaining_copies(cli, data, mju_set):
    record = data.records[0]
    cli("annotate", "pack", record.id, "--for", "A")
    assert set(cli.run_json("remove", record.id, "--purge")["still_in"]) == {
        str(mju_set / "images" / f"{record.name}.png"),
        str(cli.root / "labels/packs/A.zip"),
    }


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ([], "such as --recording"),
        (["--purge"], "such as --recording"),
        (["--camera", "cam3"], "No frame matches"),
        (["unknown"], "has no frame 'unknown'"),
        (["--before", "yesterday"], "Invalid value for '--before'"),
        (["--camera", "cam1", "--purge", "--restore"], "--purge or --restore, not both"),
    ],
)
def test_remove_rejects_invalid_arguments(cli, data, arguments, expected):
    assert expected in cli.run_failing("remove", *arguments)
    assert len(cli.load_dataset()) == 40


def test_verify_accepts_valid_dataset(cli, data):
    assert cli("verify") == "No corruption found.\n"


def test_verify_checks_file_argument(cli, workspace, data, tmp_path):
    path = workspace.export_dataset("hdf5", tmp_path / "glass.h5").path
    assert cli.run_json("verify", path) == {"damage": []}
    rgb_chunk, _, _ = data.store.read_chunks(1)
    corrupt_chunk(path, rgb_chunk)
    (corruption,) = cli.run_json("verify", path, status=1)["damage"]
    assert corruption["frames"] == [data.records[1].id]


def test_verify_prints_corrupt_file_and_frame(cli, workspace, data):
    (path,) = list_shard_files(workspace)
    _, depth_chunk, _ = data.store.read_chunks(2)
    corrupt_chunk(path, depth_chunk)
    expected = f"{path}: contains corrupt pixels. Frames: {data.records[2].id}"
    assert expected in cli.run_failing("verify").splitlines()


def test_verify_json_lists_corrupt_file_and_frame(cli, workspace, data):
    _, _, mask_chunk = data.store.read_chunks(1)
    corrupt_chunk(get_catalog_path(workspace), mask_chunk)
    corruption = cli.run_json("verify", status=1)["damage"][0]
    assert corruption["file"] == str(get_catalog_path(workspace))
    assert corruption["frames"] == [data.records[1].id]


@pytest.mark.parametrize(
    ("layout", "expected_pattern"),
    [
        ("hdf5", "export"),
        ("mju", "export/images.zip"),
        ("coco", "export/annotations/*.json"),
        ("yolo", "export/data.yaml"),
        ("labelme", "export/images/**/*.json"),
    ],
)
def test_export_writes_layout_to_output(cli, workspace, data, tmp_path, layout, expected_pattern):
    workspace.build_splits()
    output = cli("export", layout, "-o", tmp_path / "export")
    assert f"Exported 40 frames to {tmp_path / 'export'}" in output.splitlines()
    assert any(path.is_file() for path in tmp_path.glob(expected_pattern))


def test_export_json_counts_unlabeled_frames(cli, workspace, data, tmp_path):
    workspace.import_paths(write_image_set(tmp_path / "unlabeled", [88], ["image"]))
    document = cli.run_json("export", "mju", "-o", tmp_path / "export")
    assert (document["frames"], document["left_out"]) == (40, 1)


@pytest.mark.parametrize("arguments", [["onnx"], ["hdf5", "run"], ["hdf5", "--size", "64x48"]])
def test_export_rejects_run_or_size_that_contradicts_layout(cli, tmp_path, arguments):
    assert "apply only to onnx" in cli.run_failing("export", *arguments, "-o", tmp_path / "export")
